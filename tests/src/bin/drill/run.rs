//! Sets up the engine of `operability drill` for one service in one scenario.

use std::future::pending;

use operability_cli::drill::{Clients, Direct, Drill, Program, Report, Tls};
use operability_tests::pki::Authority;
use operability_tests::wait::PATIENCE;

use crate::haproxy::Haproxy;
use crate::options::Options;
use crate::scenario::Scenario;
use crate::service::{CHAIN, KEY, Service};

pub(crate) async fn run(scenario: Scenario, service: &Service, options: &Options) -> Report {
    let mut program = Program::new(std::env::current_exe().unwrap(), ["--serve", service.name]);
    let delay = format!("{}ms", options.delay.as_millis());
    program.variables = vec![("OPERABILITY_SHUTDOWN_DELAY".to_owned(), delay)];
    let tls = service.tls.then(|| {
        let authority = Authority::root();
        let identity = authority.issue("localhost", 1);
        program.variables.push((CHAIN.to_owned(), identity.chain));
        program.variables.push((KEY.to_owned(), identity.key));
        Tls::new(authority.pem().as_bytes(), "localhost").unwrap()
    });
    let clients = match scenario {
        Scenario::Haproxy | Scenario::Busy => Clients::Pinned,
        Scenario::Idle => Clients::Idle,
        Scenario::Dormant => Clients::Dormant,
        Scenario::Http2 => Clients::Http2,
    };
    let drill = Drill {
        restarts: options.restarts,
        routing_lag: options.lag,
        clients: [clients].into(),
        requests: (service.requests)(),
        tls,
        request_timeout: PATIENCE,
        ..Drill::new(program)
    };

    let report = if scenario == Scenario::Haproxy {
        drill.run(Haproxy::new(options.lag), drop, pending()).await
    } else {
        drill.run(Direct, drop, pending()).await
    };
    let report = report.unwrap_or_else(|error| panic!("{}: {error}", service.name));
    let report = report.expect("nothing interrupts it");
    for exit in &report.exits {
        assert!(exit.status.success(), "{} {exit}", service.name);
    }
    report
}
