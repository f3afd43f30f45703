//! Memory in use: the container's, and the process's own.

use std::path::Path;

use super::{
    blocking::Calls,
    cgroup::{self, Group, Version},
    kernel::File,
    reading::{missing, share, size},
};
use crate::Outcome;

/// Pressure: warns once memory in use is `warn_percent` of the limit or more. Reads in percent.
///
/// The limit is that of the process's control group (version 1 or 2) or of an ancestor, whichever
/// is nearest to full. Without one it is the host's memory. The file cache doesn't count, since the
/// kernel gives it up before it kills anything. Linux only.
///
/// ```
/// use operability::{Outcome, checks, health_check};
///
/// #[health_check(kind = "pressure", component = "memory", measurement = "utilization")]
/// async fn memory() -> Outcome {
///     checks::memory(90).await
/// }
/// ```
pub async fn memory(warn_percent: u8) -> Outcome {
    static READS: Calls<(), Usage> = Calls::new();
    match READS.run((), || usage(Path::new("/"))).await {
        Ok(Usage { used, limit, owner }) => share(
            used as f64,
            limit as f64,
            warn_percent,
            format_args!("{} of the {owner}'s {} in use", size(used), size(limit)),
        ),
        Err(cause) => missing(cause),
    }
}

/// Liveness: fails while the process's own memory is above `ceiling_bytes`, and warns from 90% of
/// it. Reads in bytes.
///
/// It counts what a restart would free: anonymous memory, resident or swapped out. Mapped files and
/// other processes don't count. Set the ceiling above the highest honest peak, or load will restart
/// the service, and below the container's limit, so that a drain comes before the kernel's kill.
///
/// Without a reading (anywhere but Linux), or with a ceiling under 1 MiB, it only warns.
///
/// ```
/// use operability::{Outcome, checks, health_check};
///
/// #[health_check(kind = "liveness", component = "memory", measurement = "leak")]
/// async fn leak() -> Outcome {
///     checks::leaked_memory(900 * 1024 * 1024).await
/// }
/// ```
pub async fn leaked_memory(ceiling_bytes: u64) -> Outcome {
    // Read in place: waiting for a thread could run into the timeout, which restarts the process.
    leak(Path::new("/"), ceiling_bytes)
}

fn leak(root: &Path, ceiling: u64) -> Outcome {
    let own = File::read(&root.join("proc/self/status")).and_then(|status| {
        Ok(status
            .field("RssAnon")?
            .saturating_add(status.field("VmSwap")?))
    });
    let own = match own {
        Ok(own) => own,
        Err(cause) => return missing(cause),
    };
    let against = |side| {
        format!(
            "holds {}, {side} the ceiling of {}",
            size(own),
            size(ceiling)
        )
    };
    let outcome = if ceiling < 1 << 20 {
        // Surely meant as megabytes, and failing would restart the service for ever.
        Outcome::warn(format_args!(
            "a ceiling of {ceiling} bytes is too low for any process; give it in bytes"
        ))
    } else if own > ceiling {
        Outcome::fail(against("above"))
    } else if own >= ceiling / 10 * 9 {
        Outcome::warn(against("near"))
    } else {
        Outcome::pass()
    };
    outcome.observed(own, "bytes")
}

#[derive(Debug, Clone, PartialEq)]
struct Usage {
    used: u64,
    limit: u64,
    owner: &'static str,
}

fn usage(root: &Path) -> Result<Usage, String> {
    let host = File::read(&root.join("proc/meminfo"))?;
    let total = host.field("MemTotal")?;

    let mut limited = Vec::new();
    for group in cgroup::groups(root, "memory")? {
        // Version 1 spells "no limit" as a huge number.
        if let Some(limit) = limit(&group)?.filter(|limit| *limit <= total) {
            limited.push(Usage {
                used: used(&group)?,
                limit,
                owner: "container",
            });
        }
    }
    let fullness = |usage: &Usage| usage.used as f64 / usage.limit as f64;
    match limited
        .into_iter()
        .max_by(|a, b| fullness(a).total_cmp(&fullness(b)))
    {
        Some(usage) => Ok(usage),
        None => Ok(Usage {
            used: total.saturating_sub(host.field("MemAvailable")?),
            limit: total,
            owner: "host",
        }),
    }
}

fn limit(group: &Group) -> Result<Option<u64>, String> {
    match group.version {
        // Unlike `memory.limit_in_bytes`, this knows of ancestors outside the container's view.
        Version::V1 => (group.limit("memory.stat")?)
            .map(|stat| stat.field("hierarchical_memory_limit"))
            .transpose(),
        Version::V2 => group
            .limit("memory.max")?
            .map(|max| max.number(0))
            .transpose(),
    }
}

fn used(group: &Group) -> Result<u64, String> {
    // Not `cache` or `file`: those include tmpfs, which can't be dropped.
    let (charged, reclaimable): (_, &[_]) = match group.version {
        Version::V1 => (
            "memory.usage_in_bytes",
            &["total_inactive_file", "total_active_file"],
        ),
        Version::V2 => (
            "memory.current",
            &["inactive_file", "active_file", "slab_reclaimable"],
        ),
    };
    let stat = group.read("memory.stat")?;
    reclaimable
        .iter()
        .try_fold(group.read(charged)?.number(0)?, |used, name| {
            Ok(used.saturating_sub(stat.field(name)?))
        })
}

#[cfg(all(test, unix))]
mod tests {
    use super::{super::kernel::machine, *};
    use crate::Status;

    const HOST: (&str, &str) = (
        "proc/meminfo",
        "MemTotal:  1000 kB\nMemFree:  100 kB\nMemAvailable:  600 kB\n",
    );
    const V1: (&str, &str) = (
        "proc/self/mountinfo",
        "31 20 0:27 /task/app /cg ro - cgroup cgroup rw,memory",
    );
    const V2: (&str, &str) = (
        "proc/self/mountinfo",
        "30 20 0:26 / /cg rw - cgroup2 none rw",
    );
    const NO_CACHE: &str = "inactive_file 0\nactive_file 0\nslab_reclaimable 0\n";

    fn read(files: &[(&str, &str)]) -> (u64, u64, &'static str) {
        let usage = usage(machine(files).path()).unwrap();
        (usage.used, usage.limit, usage.owner)
    }

    #[test]
    fn version_2_counts_tmpfs_but_no_cache() {
        let stat = "file 600\nshmem 100\ninactive_file 300\nactive_file 200\nslab_reclaimable 50\n";
        let files = [
            HOST,
            V2,
            ("proc/self/cgroup", "0::/\n"),
            ("cg/memory.max", "1000\n"),
            ("cg/memory.current", "950\n"),
            ("cg/memory.stat", stat),
        ];
        assert_eq!(read(&files), (400, 1000, "container"));
    }

    #[test]
    fn an_ancestor_that_siblings_have_filled_wins() {
        let files = [
            HOST,
            V2,
            ("proc/self/cgroup", "0::/pod/app/leaf\n"),
            ("cg/pod/app/leaf/memory.max", "max\n"),
            ("cg/pod/app/memory.max", "1000\n"),
            ("cg/pod/app/memory.current", "100\n"),
            ("cg/pod/app/memory.stat", NO_CACHE),
            ("cg/pod/memory.max", "2000\n"),
            ("cg/pod/memory.current", "1900\n"),
            ("cg/pod/memory.stat", NO_CACHE),
        ];
        assert_eq!(read(&files), (1900, 2000, "container"));
    }

    fn version_1(limit: u64) -> (u64, u64, &'static str) {
        let stat = format!(
            "inactive_file 1\nhierarchical_memory_limit {limit}\n\
             total_inactive_file 300\ntotal_active_file 200\n"
        );
        read(&[
            HOST,
            V1,
            ("proc/self/cgroup", "4:memory:/task/app\n0::/\n"),
            ("cg/memory.limit_in_bytes", "9223372036854771712\n"),
            ("cg/memory.usage_in_bytes", "900\n"),
            ("cg/memory.stat", &stat),
        ])
    }

    #[test]
    fn version_1_finds_the_limit_of_an_ancestor_that_is_not_mounted() {
        assert_eq!(version_1(1000), (400, 1000, "container"));
    }

    #[test]
    fn without_a_limit_the_host_is_read() {
        let host = (400 * 1024, 1000 * 1024, "host");
        assert_eq!(version_1(9_223_372_036_854_771_712), host);
        assert_eq!(read(&[HOST]), host);
        let unlimited = [
            HOST,
            V2,
            ("proc/self/cgroup", "0::/\n"),
            ("cg/memory.max", "max\n"),
        ];
        assert_eq!(read(&unlimited), host);
    }

    #[test]
    fn a_limit_without_a_usage_is_no_reading() {
        let root = machine(&[
            HOST,
            V2,
            ("proc/self/cgroup", "0::/\n"),
            ("cg/memory.max", "9\n"),
        ]);
        let cause = usage(root.path()).unwrap_err();
        assert!(cause.ends_with("cg/memory.stat"), "{cause}");
    }

    #[test]
    fn a_leak_counts_swap_but_no_mapped_files() {
        let status = "VmRSS:\t99000 kB\nRssAnon:\t9000 kB\nRssFile:\t90000 kB\nVmSwap:\t1000 kB\n";
        let root = machine(&[("proc/self/status", status)]);
        let own = 10_000 * 1024;
        assert_eq!(
            leak(root.path(), 2 * own),
            Outcome::pass().observed(own, "bytes")
        );
        assert_eq!(leak(root.path(), own).status(), Status::Warn);
        assert_eq!(leak(root.path(), own - 1).status(), Status::Fail);
    }

    #[test]
    fn a_leak_check_without_a_reading_restarts_nothing() {
        for files in [&[][..], &[("proc/self/status", "VmRSS:\t99000 kB\n")]] {
            let outcome = leak(machine(files).path(), 1 << 20);
            assert_eq!(outcome.status(), Status::Warn);
            assert!(outcome.output().unwrap().starts_with("no reading: "));
            assert_eq!(outcome.observed_value(), None);
        }
    }
}
