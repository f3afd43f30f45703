//! A cargo workspace under `target/tmp`, whose crates have their source in `fixtures/`.
//!
//! All projects share one target directory and this repository's lock file, so dependencies are
//! built once for each profile.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// The features that a crate asks of `operability`, as its manifest spells them.
pub(crate) const INVENTORY: &str = "default-features = true";
pub(crate) const LINKME: &str = r#"default-features = false, features = ["linkme"]"#;
pub(crate) const NO_BACKEND: &str = "default-features = false";

const HERE: &str = env!("CARGO_MANIFEST_DIR");

const WORKSPACE: &str = r#"
[workspace]
members = ["crates/*"]
resolver = "3"

[profile.dev]
debug = false
incremental = false

[profile.release]
lto = "fat"
"#;

pub(crate) struct Project {
    root: PathBuf,
}

impl Project {
    pub(crate) fn new(name: &str) -> Self {
        let root = shared().join(name);
        // Cargo would take a crate left by an earlier version of the test for a member.
        let _ = fs::remove_dir_all(&root);
        fs::create_dir_all(&root).unwrap();
        fs::write(root.join("Cargo.toml"), WORKSPACE).unwrap();
        fs::copy(format!("{HERE}/../Cargo.lock"), root.join("Cargo.lock")).unwrap();
        Self { root }
    }

    /// Adds a program. Its name must be unique among all projects, which share their output.
    pub(crate) fn program(&self, name: &str, edition: u32, source: &str, dependencies: &[&str]) {
        let target = format!("[[bin]]\nname = {name:?}");
        self.package(name, edition, &target, source, dependencies);
    }

    pub(crate) fn library(&self, name: &str, source: &str, dependencies: &[&str]) {
        self.package(name, 2024, "[lib]", source, dependencies);
    }

    fn package(&self, name: &str, edition: u32, target: &str, source: &str, dependencies: &[&str]) {
        let dependencies = dependencies.join("\n");
        let manifest = format!(
            "[package]\nname = {name:?}\nedition = \"{edition}\"\n\n\
             {target}\npath = '{HERE}/fixtures/{source}'\n\n\
             [dependencies]\n{dependencies}\n"
        );
        let directory = self.root.join("crates").join(name);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("Cargo.toml"), manifest).unwrap();
    }

    pub(crate) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = Command::new(env!("CARGO"));
        command
            .current_dir(&self.root)
            .env("CARGO_TARGET_DIR", shared().join("target"))
            .args([subcommand, "--quiet"]);
        command
    }
}

fn shared() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("user-crates")
}

/// A manifest's line that depends on `operability` under `name`.
pub(crate) fn operability_as(name: &str, backend: &str) -> String {
    format!("{name} = {{ package = \"operability\", path = '{HERE}/../operability', {backend} }}")
}

/// Runs a program that prints `/-/status`, and returns the keys of its own checks that ran and passed.
pub(crate) fn passing_checks(run: &mut Command) -> Vec<String> {
    let Output {
        status,
        stdout,
        stderr,
    } = run.output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr);
    assert!(status.success(), "{run:?} failed:\n{stderr}");
    let document: Value = serde_json::from_slice(&stdout).unwrap();
    let checks = document["checks"].as_object().unwrap().iter();
    let mut keys: Vec<_> = checks
        .filter(|(key, entries)| *key != "lifecycle:phase" && entries[0]["status"] == "pass")
        .map(|(key, _)| key.clone())
        .collect();
    keys.sort();
    keys
}
