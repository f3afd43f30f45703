//! Records the compiler's version for `/-/info`.

fn main() -> Result<(), rustc_version::Error> {
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        "cargo::rustc-env=RUSTC_VERSION={}",
        rustc_version::version()?
    );
    Ok(())
}
