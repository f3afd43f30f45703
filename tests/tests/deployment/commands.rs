//! Which arguments are ours, mistakes in them, and `checks`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use crate::kit::{command, fixture, run};

#[tokio::test]
async fn other_arguments_reach_main_as_they_are() {
    let cases: [&[&[u8]]; 6] = [
        &[],
        &[b"--help"],
        &[b"probe", b"live"],
        &[b"--config", b"operability", b"checks"],
        &[b"operability\xff", b"checks"],
        &[b"", b"\xff\xfe"],
    ];
    for case in cases {
        let arguments: Vec<_> = case.iter().map(|bytes| OsStr::from_bytes(bytes)).collect();
        let output = run(&mut fixture(&arguments)).await.ok();
        assert_eq!(output, format!("main got {arguments:?}\n"));
    }
}

#[tokio::test]
async fn help_is_answered_at_every_level() {
    for words in [
        "--help",
        "-h",
        "help",
        "probe --help",
        "checks -h",
        "wiring ecs --help",
    ] {
        let help = run(&mut command(words)).await.ok();
        assert!(
            help.starts_with("Usage:") && help.contains("probe live|ready"),
            "{help}"
        );
    }
}

#[tokio::test]
async fn a_usage_error_names_its_cause_and_exits_1_without_running_main() {
    for (words, cause) in [
        ("", "name the command: probe, checks, wiring"),
        ("prob live", "did you mean `probe`?"),
        ("probe --port 1", "name the endpoint: live, ready, started"),
        ("probe status --port 1", "unknown endpoint `status`"),
        ("probe live", "--port 8080"),
        ("probe live --port", "missing argument for option '--port'"),
        ("probe live --port=", "\"\" is not a port"),
        ("probe live --port 0", "\"0\" is not a port"),
        ("probe live --port 65536", "\"65536\" is not a port"),
        ("probe live --port 1 --port 2", "`--port` is given twice"),
        ("probe live ready --port 1", "doesn't take `ready`"),
        (
            "probe live --port 1 --timeout 5",
            "--timeout: \"5\" is not a duration",
        ),
        ("probe live --port 1 --timeout 0s", "leaves no time"),
        (
            "probe live --port 1 --timeout 99999999h",
            "longer than a year",
        ),
        (
            "probe live --port 1 --host localhost",
            "is not an IP address",
        ),
        ("probe live --prot 1", "invalid option '--prot'"),
        ("checks --port 1", "`checks` doesn't take `--port`"),
        ("wiring nomad --port 1", "kubernetes, ecs, docker, compose"),
        (
            "wiring docker --port 1 --program=",
            "--program: \"\" is empty",
        ),
        ("wiring \u{1b}[2J --port 1", "`\\u{1b}[2J`"),
    ] {
        run(&mut command(words)).await.refused(cause);
    }
    let ran = run(command("probe live --port").arg(OsStr::from_bytes(b"\xff"))).await;
    ran.refused("invalid unicode");
}

#[tokio::test]
async fn checks_are_listed_with_kind_effect_and_place() {
    let listing = run(command("checks").env("OPERABILITY_DISABLE", "Leader:Elected"))
        .await
        .ok();
    let rows = listing.lines().map(|line| {
        let cells = line.split("  ").map(str::trim);
        cells.filter(|cell| !cell.is_empty()).collect()
    });
    let rows: Vec<Vec<_>> = rows.collect();
    let starts: Vec<_> = rows.iter().map(|row| &row[..3]).collect();
    assert_eq!(
        starts,
        [
            ["KEY", "KIND", "EFFECT"],
            ["database:connectivity", "dependency", "fails status only"],
            ["leader:elected", "lifecycle", "disabled"],
            [
                "q\" $(HOME) ${HOME} \\ #é\\u{2028}\u{fffe}🦀:depth",
                "dependency",
                "fails ready"
            ],
            ["worker:progress", "liveness", "fails live and ready"],
        ]
    );

    let (file, line) = rows[2][3].split_once(':').unwrap();
    assert_eq!(file, "tests/src/bin/deployed.rs");
    let mut source = include_str!("../../src/bin/deployed.rs").lines();
    let line = source.nth(line.parse::<usize>().unwrap() - 1).unwrap();
    assert!(line.contains("leader"), "{line}");
}

#[tokio::test]
async fn describe_prints_the_budget_and_the_checks() {
    let mut describe = command("describe");
    describe.env("OPERABILITY_DISABLE", "Leader:Elected");
    describe.env("OPERABILITY_DRAIN_TIMEOUT", "2500ms");
    let described: Value = serde_json::from_str(&run(&mut describe).await.ok()).unwrap();
    assert_eq!(described["version"], 1);
    assert_eq!(described["service"]["name"], "operability-tests");
    let budget = json!({
        "shutdown_delay_seconds": 1, "drain_timeout_seconds": 2.5, "grace_period_seconds": 45,
        "stall_timeout_seconds": null, "wedge_timeout_seconds": 8,
    });
    assert_eq!(described["budget"], budget);

    let checks = described["checks"].as_array().unwrap();
    let fields = ["kind", "fails_live", "fails_ready", "disabled"];
    let rows = checks
        .iter()
        .map(|check| json!(fields.map(|field| &check[field])));
    let expected = json!([
        ["dependency", false, false, false],
        ["lifecycle", false, true, true],
        ["dependency", false, true, false],
        ["liveness", true, true, false],
    ]);
    assert_eq!(rows.collect::<Value>(), expected);
    assert_eq!(checks[1]["key"], "leader:elected");
    assert!(
        checks[1]["source"]
            .as_str()
            .unwrap()
            .contains("deployed.rs:")
    );

    let unreadable = run(command("describe").env("OPERABILITY_GRACE_PERIOD", "soon")).await;
    unreadable.refused("\"soon\" is not a duration");
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_an_error() {
    let full = std::fs::File::create("/dev/full").unwrap();
    let mut wiring = command("wiring kubernetes --port 80").into_std();
    let output = wiring.stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("can't write the output"));
}
