//! Rolling restarts of a real process, by SIGTERM, under POST load that never retries.
//!
//! Each scenario runs twice, side by side: on operability, and on plain axum's
//! `with_graceful_shutdown` as the control. The drill passes if operability loses no request and the
//! control loses some, since otherwise the scenario shows nothing.

mod clients;
mod haproxy;
mod options;
mod rollout;
mod service;
mod tally;

use std::process::ExitCode;

use futures_util::future::{join, join_all};

use options::{Options, Scenario, Task, USAGE};
use service::Server;
use tally::Tally;

fn main() -> ExitCode {
    match options::parse() {
        Ok(Task::Drill(options)) => return drill(&options),
        Ok(Task::Serve(server)) => server.serve().expect("the service failed"),
        Ok(Task::Help) => println!("{USAGE}"),
        Err(error) => {
            eprintln!("{error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    }
    ExitCode::SUCCESS
}

#[tokio::main]
async fn drill(options: &Options) -> ExitCode {
    println!(
        "{} restarts, a shutdown delay of {:?}, routing that lags by {:?}\n",
        options.restarts, options.delay, options.lag
    );
    // Not spawned, so that a panic in one drops them all, which ends their processes.
    let rows = join_all(options.scenarios.iter().map(async |&scenario| {
        let run = |server| rollout::run(scenario, server, options);
        let (ours, control) = join(run(Server::Operability), run(Server::Axum)).await;
        [
            (scenario, Server::Operability, ours),
            (scenario, Server::Axum, control),
        ]
    }))
    .await;
    let rows = rows.as_flattened();
    print_table(rows);

    let mut code = ExitCode::SUCCESS;
    for (scenario, server, tally) in rows {
        let problem = match (server, tally.failed()) {
            (Server::Operability, 1..) => "operability lost requests",
            (Server::Axum, 0) => "the control lost none, so this shows nothing",
            _ => continue,
        };
        eprintln!("{}: {problem}", scenario.name());
        code = ExitCode::FAILURE;
    }
    code
}

fn print_table(rows: &[(Scenario, Server, Tally)]) {
    println!("| scenario | server      | requests | failed | to connect | refused, sent again |");
    println!("|----------|-------------|---------:|-------:|-----------:|--------------------:|");
    for (scenario, server, tally) in rows {
        println!(
            "| {:8} | {:11} | {:8} | {:6} | {:10} | {:19} |",
            scenario.name(),
            server.name(),
            tally.answered + tally.failed(),
            tally.failed(),
            tally.failed_to_connect(),
            tally.sent_again,
        );
    }
    println!();
    for (scenario, server, tally) in rows {
        for (failure, count) in &tally.failures {
            println!(
                "{}, {}: {count} x {failure}",
                scenario.name(),
                server.name()
            );
        }
    }
}
