//! The command line: reads the arguments, prints the result and chooses the exit code.

#[cfg(unix)]
mod drill;
#[cfg(unix)]
mod progress;
#[cfg(unix)]
mod requests;
mod status;
mod values;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use tokio::runtime::Runtime;

use crate::Error;

/// Proves that a service's deployment loses no requests and restarts no healthy pods
#[derive(Parser)]
#[command(name = "operability", version)]
enum Command {
    /// Find wiring in Kubernetes manifests that will restart healthy pods or lose requests
    Verify(verify::Arguments),
    /// Restart a server under load, on loopback, and count the requests that are lost
    #[cfg(unix)]
    Drill(Box<drill::Arguments>),
    /// Ask every instance of a service how it is, and show which ones differ
    Status(Box<status::Arguments>),
}

/// The exit code when there is no verdict. clap uses the same for a mistake in the arguments.
const NO_VERDICT: u8 = 2;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let matches = Command::command().get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Verify(arguments) => arguments.run(),
        Command::Status(arguments) => arguments.run(),
        #[cfg(unix)]
        Command::Drill(arguments) => {
            arguments.run(matches.subcommand_matches("drill").unwrap_or(&matches))
        }
    };
    result.unwrap_or_else(|error| {
        note(&format!("error: {error}"));
        ExitCode::from(NO_VERDICT)
    })
}

fn runtime() -> Result<Runtime, Error> {
    Runtime::new().map_err(|error| Error::new(format!("can't start the runtime: {error}")))
}

/// Prints the report, and returns the exit code for its verdict.
fn conclude(report: &str, passed: bool) -> Result<ExitCode, Error> {
    print(report)?;
    Ok(ExitCode::from(u8::from(!passed)))
}

/// Says whether anybody is still reading.
fn print(report: &str) -> Result<bool, Error> {
    let mut stdout = io::stdout().lock();
    match writeln!(stdout, "{}", report.trim_end()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        // Whoever pipes it into `head` has seen all that they want.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::new(format!("can't write the output: {error}"))),
    }
}

/// Unlike `eprintln!`, it doesn't panic.
fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
