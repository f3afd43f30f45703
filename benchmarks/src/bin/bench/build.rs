//! What the library adds to a cold build.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

const PLAIN: &str = r#"
#[tokio::main]
async fn main() -> std::io::Result<()> {
    axum::serve(tokio::net::TcpListener::bind("127.0.0.1:0").await?, axum::Router::new()).await
}"#;

pub(crate) fn run() -> anyhow::Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let ours = format!(
        "operability = {{ path = '{}' }}",
        workspace.join("operability").display()
    );
    let our_main = PLAIN
        .replace("tokio::main", "operability::main")
        .replace("axum::serve", "operability::serve");

    println!(
        "| | crates | cold debug build | cold release build | stripped binary |\n|---|--:|--:|--:|--:|"
    );
    for (name, dependency, main) in [("plain axum", "", PLAIN), ("ours", &ours, &our_main)] {
        let folder = tempfile::tempdir()?;
        let manifest = format!(
            "[package]\nname = 'app'\nedition = '2024'\n[profile.release]\nstrip = true\n\
             [dependencies]\naxum = '0.8'\ntokio = {{ version = '1', features = ['full'] }}\n{dependency}"
        );
        fs::create_dir(folder.path().join("src"))?;
        fs::write(folder.path().join("Cargo.toml"), manifest)?;
        fs::write(folder.path().join("src/main.rs"), main)?;
        fs::copy(
            workspace.join("Cargo.lock"),
            folder.path().join("Cargo.lock"),
        )?;

        let cargo = |arguments: &[&str]| {
            let started = Instant::now();
            let output = crate::output(
                Command::new(env!("CARGO"))
                    .args(arguments)
                    .current_dir(&folder)
                    .env("CARGO_TARGET_DIR", "target"),
            )?;
            anyhow::Ok((output, started.elapsed()))
        };
        let (tree, _) = cargo(&["tree", "--edges", "normal,build", "--prefix", "none"])?;
        let crates = tree
            .lines()
            .skip(1)
            .map(|line| line.trim_end_matches(" (*)"))
            .collect::<BTreeSet<_>>()
            .len();
        let (debug, release) = (cargo(&["build"])?.1, cargo(&["build", "--release"])?.1);
        let size = fs::metadata(folder.path().join("target/release/app"))?.len() / 1024;
        println!("| {name} | {crates} | {debug:.0?} | {release:.0?} | {size} KiB |");
    }
    Ok(())
}
