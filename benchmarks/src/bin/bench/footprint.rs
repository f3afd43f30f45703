//! What a service pays while it does nothing, and how that grows with its checks.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::client::Client;
use crate::server::{PLAIN, Server};

const IDLE: Duration = Duration::from_secs(30);
const CONNECTIONS: u16 = 10_000;

pub(crate) fn run() -> anyhow::Result<()> {
    println!(
        "| | idle CPU, of a core | resident | of it private | threads | each idle connection |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, setup, path) in [
        ("plain axum", PLAIN, "/hello"),
        ("ours, 4 checks", ("ours", "default", 4), "/-/ready"),
    ] {
        let server = Server::start(setup)?;
        for path in ["/hello", path] {
            Client::connect(server.address)?.get(path)?;
        }
        let idle = idle_percent(&server)?;
        let (resident, private, threads) = (
            server.status("VmRSS")?,
            server.status("RssAnon")?,
            server.status("Threads")?,
        );

        let mut clients = Vec::new();
        for _ in 0..CONNECTIONS {
            let mut client = Client::connect(server.address)?;
            client.get("/hello")?;
            clients.push(client);
        }
        let each = (server.status("VmRSS")? - resident) / f64::from(CONNECTIONS);
        println!(
            "| {name} | {idle:.3}% | {resident} KiB | {private} KiB | {threads} | {each:.1} KiB |"
        );
    }

    println!(
        "\n| checks | idle CPU, of a core | private memory | `/-/status` after a change | `/-/metrics` |\n|--:|--:|--:|--:|--:|"
    );
    for checks in [100, 1000, 10_000] {
        let server = Server::start(("ours", "default", checks))?;
        let (idle, private) = (idle_percent(&server)?, server.status("RssAnon")?);
        let (status, metrics) = (
            latency(&server, "/-/status")?,
            latency(&server, "/-/metrics")?,
        );
        println!("| {checks} | {idle:.3}% | {private} KiB | {status:.2?} | {metrics:.2?} |");
    }
    Ok(())
}

fn idle_percent(server: &Server) -> anyhow::Result<f64> {
    sleep(Duration::from_secs(2));
    let before = server.processor_time()?;
    sleep(IDLE);
    Ok(100.0
        * server
            .processor_time()?
            .saturating_sub(before)
            .div_duration_f64(IDLE))
}

/// The median of nine requests, each after the watchdog has published a new reading.
fn latency(server: &Server, path: &str) -> anyhow::Result<Duration> {
    let mut client = Client::connect(server.address)?;
    let mut times = Vec::new();
    for _ in 0..9 {
        sleep(Duration::from_millis(1100));
        let started = Instant::now();
        client.get(path)?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[4])
}
