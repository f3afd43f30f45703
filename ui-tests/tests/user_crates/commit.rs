//! The commit that a build names is in `/-/info`.

use crate::project::{INVENTORY, Project, operability_as};

#[test]
fn the_first_variable_that_is_not_empty_names_the_commit() {
    let project = Project::new("commit");
    let dependencies = [
        &operability_as("operability", INVENTORY),
        r#"axum = { version = "0.8", default-features = false }"#,
        r#"tower = { version = "0.5", default-features = false }"#,
    ];
    project.program("commit", 2024, "commit.rs", &dependencies);
    let variables = [
        ("VERGEN_GIT_SHA", " "),
        ("GIT_SHA", "f00\n"),
        ("GITHUB_SHA", "ba5"),
    ];
    let ran = project.cargo("run").envs(variables).output().unwrap();
    assert!(
        ran.status.success(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
    let info: serde_json::Value = serde_json::from_slice(&ran.stdout).unwrap();
    assert_eq!(info["vcs"]["ref"]["head"]["revision"], "f00");
}
