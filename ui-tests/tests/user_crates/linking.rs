//! Checks in a private module of another crate are found.

use crate::project::{INVENTORY, LINKME, NO_BACKEND, Project, operability_as, passing_checks};

#[test]
fn inventory_finds_them() {
    assert_found("inventory", "dev", INVENTORY, INVENTORY);
}

#[test]
fn linkme_finds_them() {
    assert_found("linkme", "dev", LINKME, LINKME);
}

#[test]
fn they_are_found_when_two_crates_ask_for_different_backends() {
    assert_found("mixed", "dev", INVENTORY, LINKME);
}

#[test]
#[ignore = "builds in release"]
fn inventory_finds_them_after_fat_lto() {
    assert_found("inventory-lto", "release", INVENTORY, INVENTORY);
}

#[test]
#[ignore = "builds in release"]
fn linkme_finds_them_after_fat_lto() {
    assert_found("linkme-lto", "release", LINKME, LINKME);
}

#[test]
fn a_check_that_no_backend_would_find_is_refused() {
    let project = project("no-backend", NO_BACKEND, NO_BACKEND);
    let built = project.cargo("build").output().unwrap();
    let stderr = String::from_utf8_lossy(&built.stderr);
    assert!(!built.status.success());
    assert!(
        stderr.contains("turn on operability's `inventory` or `linkme` feature"),
        "{stderr}"
    );
}

fn assert_found(label: &str, profile: &str, of_library: &str, of_program: &str) {
    let mut run = project(label, of_library, of_program).cargo("run");
    assert_eq!(
        passing_checks(run.args(["--profile", profile])),
        ["app:queue", "store:connectivity", "store:lock"]
    );
}

fn project(label: &str, of_library: &str, of_program: &str) -> Project {
    let project = Project::new(&format!("linking-{label}"));
    let library = format!("store-{label}");
    project.library(
        &library,
        "linking/store.rs",
        &[&operability_as("operability", of_library)],
    );
    project.program(
        &format!("app-{label}"),
        2024,
        "linking/app.rs",
        &[
            &operability_as("operability", of_program),
            &format!("store = {{ package = {library:?}, path = '../{library}' }}"),
        ],
    );
    project
}
