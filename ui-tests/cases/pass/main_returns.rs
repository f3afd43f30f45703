//! Every kind of type that `main` may return.

#![deny(warnings)]
#![allow(dead_code)]

use std::convert::Infallible;
use std::process::{ExitCode, Termination};

#[derive(Debug)]
struct OnlyDebug;

struct Custom(*const u8);

impl Termination for Custom {
    fn report(self) -> ExitCode {
        ExitCode::SUCCESS
    }
}

#[operability::main]
async fn never() -> ! {
    std::process::exit(0)
}

#[operability::main]
async fn infallible() -> Result<Infallible, OnlyDebug> {
    Err(OnlyDebug)
}

#[operability::main]
async fn code() -> ExitCode {
    ExitCode::SUCCESS
}

#[operability::main]
async fn boxed(_: operability::Operability) -> Result<ExitCode, Box<dyn std::error::Error>> {
    Ok(ExitCode::SUCCESS)
}

#[operability::main]
async fn text() -> Result<Result<(), &'static str>, String> {
    Ok(Ok(()))
}

#[operability::main]
async fn opaque() -> impl Termination {}

#[operability::main]
async fn opaque_error() -> Result<(), impl std::fmt::Debug> {
    Err(OnlyDebug)
}

#[operability::main]
async fn for_another_main() -> Vec<u8> {
    Vec::new()
}

#[operability::main]
async fn main() -> Custom {
    Custom(std::ptr::null())
}
