//! Readings of this process and its machine. Containers' limits are in the deployment tests.

use std::process::Command;

use operability::Status::{Fail, Pass, Warn};
use operability::checks;
use operability_tests::logs::Logs;
use operability_tests::process::Process;

use crate::{is, reading};

#[tokio::test]
async fn saturation_warns_from_its_threshold_on() {
    is(&checks::saturation(7999, 10_000, 80).await, Pass, "");
    is(
        &checks::saturation(8, 10, 80).await,
        Warn,
        "8 of 10 in use (80%)",
    );
    is(&checks::saturation(0, 10, 180).await, Warn, "from 0 to 100");
    let empty = checks::saturation(0, 0, 80).await;
    is(&empty, Warn, "no reading");
    assert_eq!(empty.observed_value(), None);
}

#[tokio::test]
async fn the_disk_reads_as_df_does() {
    let folder = tempfile::tempdir().unwrap();
    let df = |options| {
        let df = Command::new("df").arg(options).arg(folder.path()).output();
        let df = String::from_utf8(df.unwrap().stdout).unwrap();
        let mut words = df.split_whitespace();
        words.find_map(|word| word.strip_suffix('%')?.parse::<f64>().ok())
    };
    let percent = df("-P").unwrap().max(df("-Pi").unwrap_or_default());
    let outcome = checks::disk(&folder, 0).await;
    is(&outcome, Warn, " left");
    assert!(
        (reading(&outcome, "percent") - percent).abs() < 2.0,
        "{outcome:?}, and df says {percent}"
    );

    let missing = checks::disk(folder.path().join("missing"), 90).await;
    is(&missing, Warn, "missing: No such file");
    assert_eq!(missing.observed_value(), None);
}

#[tokio::test]
#[ignore = "needs unshare, and user namespaces"]
async fn an_empty_disk_with_no_inodes_left_warns() {
    let folder = tempfile::tempdir().unwrap();
    let script = "mount -t tmpfs -o nr_inodes=20 none \"$0\" && echo mounted && exec sleep 60";
    let mut unshare = Command::new("unshare");
    let holder = Process::spawn(
        unshare
            .args(["-Urm", "sh", "-c", script])
            .arg(folder.path()),
    );
    holder.output.line_with("mounted").await;
    let mount = format!("/proc/{}/root{}", holder.id(), folder.path().display());
    is(&checks::disk(&mount, 85).await, Pass, "");

    let made = (0..40).take_while(|name| std::fs::write(format!("{mount}/{name}"), "").is_ok());
    assert!(made.count() < 40);
    let outcome = checks::disk(&mount, 85).await;
    is(
        &outcome,
        Warn,
        "is running out of inodes, with 0 left (100%)",
    );
    assert!(reading(&outcome, "percent") > 99.9);
}

#[tokio::test]
async fn descriptors_count_what_is_open() {
    let files: Vec<_> = (0..300).map(|_| tempfile::tempfile().unwrap()).collect();
    let outcome = checks::descriptors(0).await;
    let (open, _) = outcome.output().unwrap().split_once(" of ").unwrap();
    assert!(
        (files.len()..3 * files.len()).contains(&open.parse().unwrap()),
        "{outcome:?}"
    );
    is(&checks::descriptors(100).await, Pass, "");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
async fn memory_that_is_touched_counts_as_the_processs_own() {
    const SIZE: u32 = 128 << 20;
    is(&checks::leaked_memory(SIZE.into()).await, Pass, "");
    let leak = std::hint::black_box(vec![1_u8; SIZE as usize]);
    let outcome = checks::leaked_memory(SIZE.into()).await;
    is(&outcome, Fail, "above the ceiling of 128.0 MiB");
    assert!(reading(&outcome, "bytes") > SIZE.into());
    assert!((0.0..100.0).contains(&reading(&checks::memory(100).await, "percent")));
    drop(leak);

    is(&checks::leaked_memory(512).await, Warn, "give it in bytes");
}

#[tokio::test]
async fn the_cpu_has_a_reading_outside_a_container_too() {
    let outcome = checks::cpu(0).await;
    is(&outcome, Warn, "cores in use");
    assert!(
        (0.0..150.0).contains(&reading(&outcome, "percent")),
        "{outcome:?}"
    );
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
async fn a_given_limit_is_used_and_named() {
    let memory = checks::memory_within(1 << 20, 90).await;
    is(&memory, Warn, "of the given 1.0 MiB in use");
    assert!(reading(&memory, "percent") > 100.0);
    is(
        &checks::memory_within(512, 90).await,
        Warn,
        "give it in bytes",
    );

    let cpu = checks::cpu_within(0.05, 0).await;
    is(&cpu, Warn, "of 0.05 cores in use, against the given limit");
    for cores in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        is(&checks::cpu_within(cores, 90).await, Warn, "makes no sense");
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
async fn the_log_names_a_limit_once() {
    let (logs, _guard) = Logs::capture();
    for _ in 0..3 {
        let _ = checks::memory_within(3 << 20, 100).await;
    }
    // Messages arrive in order, so this one comes after any repeat.
    let _ = checks::memory_within(2 << 20, 100).await;
    logs.line_with("the given 2.0 MiB").await;
    let said = logs.lines_with("memory is measured against the given 3.0 MiB");
    assert_eq!(said.len(), 1, "{}", logs.text());
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
async fn status_names_the_limit_of_a_reading_that_passes() {
    let check =
        operability::Check::pressure("memory", "use", || checks::memory_within(1 << 30, 100));
    let test = operability::testing::Harness::new(operability::Operability::builder().check(check))
        .unwrap();
    test.run_checks().await;
    let status: serde_json::Value =
        serde_json::from_str(test.get("/-/status").await.body()).unwrap();
    let entry = &status["checks"]["memory:use"][0];
    assert_eq!(
        (&entry["status"], &entry["limit"]),
        (&"pass".into(), &"the given 1.0 GiB".into())
    );
}
