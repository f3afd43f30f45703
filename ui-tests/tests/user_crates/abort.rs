//! A panic in a program that is built with `panic = "abort"` is in the exit report.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::project::{INVENTORY, Project, operability_as};

#[test]
fn a_panic_in_a_task_is_reported_before_the_process_aborts() {
    let project = Project::new("abort");
    let dependencies = [&operability_as("operability", INVENTORY), r#"tokio = "1""#];
    project.program("abort", 2024, "abort.rs", &dependencies);
    // The program's own setting decides. One in the profile would build every dependency again.
    let mut build = project.cargo("rustc");
    build.args([
        "--package=abort",
        "--message-format=json",
        "--",
        "-C",
        "panic=abort",
    ]);
    let built = build.output().unwrap();
    let messages = String::from_utf8(built.stdout).unwrap();
    let program = messages.lines().find_map(|line| {
        let message: Value = serde_json::from_str(line).unwrap();
        message["executable"].as_str().map(str::to_owned)
    });
    let program =
        program.unwrap_or_else(|| panic!("{messages}{}", String::from_utf8_lossy(&built.stderr)));

    let file = format!("{program}.report");
    let _ = fs::remove_file(&file);
    let mut run = Command::new(&program);
    run.current_dir(env!("CARGO_TARGET_TMPDIR"));
    let ran = run.env("OPERABILITY_EXIT_REPORT", &file).output().unwrap();
    assert!(!ran.status.success() && ran.stdout.is_empty(), "{ran:?}");
    let report = fs::read_to_string(file).unwrap();
    assert!(
        report.ends_with("abort.rs:3:37: no token=***\n"),
        "{report}"
    );
}
