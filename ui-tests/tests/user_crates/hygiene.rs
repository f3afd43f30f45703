//! Generated code needs nothing from the user's crate, and trips none of its lints.

use crate::project::{INVENTORY, LINKME, Project, operability_as, passing_checks};

const STRICT: &[&str] = &[
    "macro:first",
    "macro:second",
    "plain:allowed",
    "plain:cfg",
    "plain:derived",
    "plain:nothing",
    "plain:options",
    "shadowed:output",
    "shadowed:provided",
];
const RENAMED: &[&str] = &["renamed:bare", "renamed:quoted", "renamed:wrapped"];

#[test]
#[ignore = "needs clippy"]
fn expansions_stand_alone_and_pass_strict_lints_with_inventory() {
    build_and_run("inventory", INVENTORY);
}

#[test]
#[ignore = "needs clippy"]
fn expansions_stand_alone_and_pass_strict_lints_with_linkme() {
    build_and_run("linkme", LINKME);
}

fn build_and_run(label: &str, backend: &str) {
    let project = Project::new(&format!("hygiene-{label}"));
    for edition in [2021, 2024] {
        for (fixture, name, keys) in [
            ("strict", "operability", STRICT),
            ("renamed", "ops", RENAMED),
        ] {
            let program = format!("{fixture}-{label}-{edition}");
            let source = format!("hygiene/{fixture}.rs");
            project.program(
                &program,
                edition,
                &source,
                &[&operability_as(name, backend)],
            );

            // `cargo clippy` sets this too, but would check every dependency a second time.
            let mut run = project.cargo("run");
            run.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
            assert_eq!(passing_checks(run.args(["--package", &program])), keys);
        }
    }
}
