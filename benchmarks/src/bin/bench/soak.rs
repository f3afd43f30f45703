//! Flapping checks, connection churn, and a flood of scrapes and `Accept` variants, under a cap on
//! memory. It fails if a probe does, or if memory or descriptors grow.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};

use crate::client::Client;
use crate::server::Server;

const CLIENTS: usize = 16;
const TYPES: [&str; 6] = [
    "*/*",
    "application/json",
    "application/yaml",
    "text/html",
    "text/markdown",
    "application/openmetrics-text",
];

pub(crate) fn run(minutes: u8) -> anyhow::Result<()> {
    ensure!(minutes >= 2, "a soak takes two minutes or more");
    let server = Server::under(&["prlimit", "--data=268435456"], ("ours", "flapping", 20))?;
    println!(
        "| minute | connections | slowest probe | resident | descriptors | threads |\n|--:|--:|--:|--:|--:|--:|"
    );
    let mut samples = Vec::new();
    for minute in 1..=minutes {
        let (address, until) = (server.address, Instant::now() + Duration::from_secs(60));
        let clients: Vec<_> = (0..CLIENTS)
            .map(|_| thread::spawn(move || churn(address, until)))
            .collect();
        let mut slowest = Duration::ZERO;
        while Instant::now() < until {
            let started = Instant::now();
            Client::connect(address)?.get("/-/live")?;
            slowest = slowest.max(started.elapsed());
            thread::sleep(Duration::from_millis(100));
        }
        let mut connections = 0;
        for client in clients {
            connections += client.join().map_err(|_| anyhow!("a client panicked"))??;
        }
        thread::sleep(Duration::from_millis(500));
        let (resident, descriptors, threads) = (
            server.status("VmRSS")?,
            server.descriptors()?,
            server.status("Threads")?,
        );
        println!(
            "| {minute} | {connections} | {slowest:.0?} | {resident} KiB | {descriptors} | {threads} |"
        );
        samples.push((resident, descriptors));
    }
    let (first, last) = (samples[0], samples[samples.len() - 1]);
    ensure!(
        last.0 <= first.0 * 1.1 && last.1 <= first.1,
        "memory or descriptors grew"
    );
    Ok(())
}

fn churn(address: SocketAddr, until: Instant) -> anyhow::Result<usize> {
    let mut round = 0;
    while Instant::now() < until {
        round += 1;
        let mut client = Client::connect(address)?;
        let accept = format!("{};v={round}, x/y{round};q=0.1", TYPES[round % TYPES.len()]);
        match round % 5 {
            0 => client.write("GET /-/metrics HTTP/1.1\r\n\r\n")?,
            1 => client.write(&format!("M{round} /junk/{round} HTTP/1.1\r\n\r\nGET /hal"))?,
            2 => drop(client.get("/hello")?),
            3 => drop(client.get_as("/-/status", &accept)?),
            _ => drop(client.get_as("/-/metrics", &accept)?),
        }
        // Closed connections hold their port for a minute, and there are only so many.
        thread::sleep(Duration::from_millis(40));
    }
    Ok(round)
}
