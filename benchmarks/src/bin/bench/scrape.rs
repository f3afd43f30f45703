//! The time and memory of one scrape, as the series grow.

use std::time::Instant;

use anyhow::ensure;

use crate::client::Client;
use crate::server::Server;

pub(crate) fn run() -> anyhow::Result<()> {
    println!(
        "| series | recorded with | served by | a scrape | peak memory |\n|--:|---|---|--:|--:|"
    );
    for series in [10_000, 100_000] {
        for (variant, names) in [
            ("encoder", "`prometheus` | its own encoder"),
            ("bridge", "`prometheus` | **ours**"),
            ("facade", "`metrics` | **ours**"),
        ] {
            let server = Server::start(("scraped", variant, series))?;
            let mut client = Client::connect(server.address)?;
            let mut times = Vec::new();
            for _ in 0..41 {
                let started = Instant::now();
                let body = client.get("/-/metrics")?;
                times.push(started.elapsed());
                let lines = body.split(|byte| *byte == b'\n');
                ensure!(lines.filter(|line| line.starts_with(b"family_")).count() == series);
            }
            times.sort();
            let peak = server.status("VmHWM")? / 1024.0;
            println!("| {series} | {names} | {:.1?} | {peak:.0} MiB |", times[20]);
        }
    }
    Ok(())
}
