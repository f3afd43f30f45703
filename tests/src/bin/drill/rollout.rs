//! One run: an instance replaced again and again while clients use it.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use operability_tests::http::until_status;
use operability_tests::process::{Process, Signal};
use tokio::time::{Instant, sleep, sleep_until};

use crate::clients::{Load, Route};
use crate::haproxy::Haproxy;
use crate::options::{Options, Scenario};
use crate::service::Server;
use crate::tally::Tally;

/// Lets every client's first request reach an instance before it is signalled.
const SETTLE: Duration = Duration::from_millis(200);

pub(crate) async fn run(scenario: Scenario, server: Server, options: &Options) -> Tally {
    let mut old = Instance::start(server, options).await;
    let mut haproxy = match scenario {
        Scenario::Haproxy => Some(Haproxy::start(old.address, options.lag).await),
        _ => None,
    };
    let load = Load::start(
        scenario,
        haproxy.as_ref().map_or(old.address, Haproxy::address),
    );
    let mut routed = Instant::now();

    for _ in 0..options.restarts {
        // By then every client is pinned to the instance that is about to go.
        sleep_until(routed + load.longest_pause() + SETTLE).await;
        let new = Instance::start(server, options).await;
        if let Some(haproxy) = &mut haproxy {
            haproxy.add(new.address).await;
            old.stop().await;
            haproxy.remove_old().await;
            routed = Instant::now();
        } else {
            routed = Instant::now() + options.lag;
            load.reroute(Route {
                old: old.address,
                new: new.address,
                from: routed,
            });
            old.stop().await;
        }
        old = new;
    }
    // A client only learns that its connection is dead when it next uses it.
    sleep(load.longest_pause() + SETTLE).await;
    load.finish().await
}

struct Instance {
    process: Process,
    address: SocketAddr,
}

impl Instance {
    /// Returns once it is ready.
    async fn start(server: Server, options: &Options) -> Self {
        let delay = format!("{}ms", options.delay.as_millis());
        let process = Process::spawn(
            Command::new(std::env::current_exe().unwrap())
                .args(["--serve", server.name()])
                .env("OPERABILITY_SHUTDOWN_DELAY", delay),
        );
        let address = process.address().await;
        until_status(address, "/-/ready", 200).await;
        Self { process, address }
    }

    async fn stop(mut self) {
        self.process.signal(Signal::TERM);
        let status = self.process.exit().await;
        assert!(status.success(), "an instance ended with {status}");
    }
}
