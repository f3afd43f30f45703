//! The drain, signals and the watchdog, with real sockets and real processes.

mod connections;
mod departure;
mod late_bytes;
mod linger;
mod shapes;
mod signals;
mod sockets;
mod streams;
mod supervised;
mod watchdog;

use std::net::SocketAddr;
use std::process::Command;

use operability_tests::http::until_status;
use operability_tests::process::Process;

/// The `subject` program, once it is ready.
async fn subject(variables: &[(&str, &str)]) -> (Process, SocketAddr) {
    let process =
        Process::spawn(Command::new(env!("CARGO_BIN_EXE_subject")).envs(variables.iter().copied()));
    let address = process.address().await;
    until_status(address, "/-/ready", 200).await;
    (process, address)
}

/// Limits so long that a test which waits for one of them gives up first.
const ENDLESS: [(&str, &str); 3] = [
    ("OPERABILITY_SHUTDOWN_DELAY", "1h"),
    ("OPERABILITY_DRAIN_TIMEOUT", "1h"),
    ("OPERABILITY_GRACE_PERIOD", "3h"),
];

/// The shortest budget: the process ends itself 5 s after the signal.
const SHORT: [(&str, &str); 3] = [
    ("OPERABILITY_SHUTDOWN_DELAY", "0"),
    ("OPERABILITY_DRAIN_TIMEOUT", "1s"),
    ("OPERABILITY_GRACE_PERIOD", "6s"),
];
