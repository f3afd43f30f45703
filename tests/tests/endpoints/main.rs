//! The endpoints' routes, formats and pages. Metrics have a test program of their own.

mod abuse;
mod browser;
mod info;
mod large;
mod negotiation;
mod ports;
mod protocol;
mod proxies;
mod text;

use operability::{Builder, Check, Outcome};
use operability_tests::http::{PATHS, until_check};
use operability_tests::service::{Service, builder};

/// What an HTTP/1.0 client is refused.
const PRIVATE: [&str; 3] = ["/-/status", "/-/info", "/-/metrics"];

fn fixed(component: &str, outcome: Outcome) -> Check {
    Check::dependency(component, "up", move || std::future::ready(outcome.clone()))
}

/// Live passes and ready fails.
async fn unready() -> Service {
    let service = serve(builder(), Outcome::fail("refused")).await;
    service.ops.withdraw("reindexing");
    service
}

/// With the check `db:up` showing `failure`.
async fn serve(builder: Builder, failure: Outcome) -> Service {
    let service = Service::of(builder.check(fixed("db", failure))).await;
    until_check(service.address, "db:up", "fail").await;
    service
}

/// Text made of the pieces that formats give a meaning to.
fn awkward_text(random: &mut fastrand::Rng) -> String {
    const PIECES: &[&str] = &[
        "no",
        "~",
        "null",
        "1_000",
        "0x1f",
        "1e3",
        "2026-01-01",
        "- ",
        ": ",
        " #",
        "'",
        "\"",
        "\\",
        "\n",
        "\r",
        "\t",
        " ",
        "\0",
        "\u{1b}[2J",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "é",
        "🦀",
        "|",
        ">",
        "&a",
        "*a",
        "!!str",
        "{",
        "}",
        "[",
        "]",
        "---",
        "`",
        "``",
        "<b>",
        "</pre>",
        "![a](b)",
        "&amp;",
        "# ",
        "_",
    ];
    (0..random.usize(..6))
        .map(|_| *random.choice(PIECES).unwrap())
        .collect()
}
