//! The profiler is on a loopback port of its own, and never holds up a drain.

use std::process::Command;

use operability_tests::http::get;
use operability_tests::process::{Process, Signal};

#[tokio::test]
async fn a_drain_ends_a_profile_early_with_its_flame_graph() {
    let mut service = Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_profiler"))
            .envs([("ADDRESS", "127.0.0.1:0"), ("PROFILER_PORT", "0")])
            .env("OPERABILITY_SHUTDOWN_DELAY", "0s"),
    );
    let public = service.address_after("service: http://").await;
    let private = service.address_after("profiler: http://").await;
    assert!(private.ip().is_loopback());
    assert_eq!(get(public, "/profile?seconds=1").await.status, 404);

    let profile = tokio::spawn(get(private, "/profile?seconds=200"));
    service.output.line_with("profiling").await;
    for _ in 0..10 {
        assert_eq!(get(public, "/primes").await.text(), "9592\n");
    }
    service.signal(Signal::TERM);
    assert!(profile.await.unwrap().text().contains("profiler::primes"));
    assert!(service.exit().await.success());
}
