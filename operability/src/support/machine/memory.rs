//! How much memory is in use, and against which limit.

use std::path::Path;

use super::cgroup::{self, Group, Version};
use super::kernel::File;

/// The owner of a limit that the user gave.
pub(crate) const GIVEN: &str = "given";

pub(crate) fn own_memory(root: &Path) -> Result<u64, String> {
    let status = File::read(&root.join("proc/self/status"))?;
    // gVisor has neither `RssAnon` nor `VmSwap`.
    let resident = status.field("RssAnon").or_else(|_| status.field("VmRSS"))?;
    Ok(resident.saturating_add(status.field("VmSwap").unwrap_or(0)))
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Usage {
    pub(crate) used: u64,
    pub(crate) limit: u64,
    pub(crate) owner: &'static str,
}

pub(crate) fn usage(root: &Path, given: Option<u64>) -> Result<Usage, String> {
    let host = File::read(&root.join("proc/meminfo"))?;
    let total = host.field("MemTotal")?;
    let groups = cgroup::groups(root, "memory")?;

    let mut limits = Vec::from_iter(given.map(|limit| (groups.first(), limit, GIVEN)));
    for group in &groups {
        limits.extend(limit(group)?.map(|limit| (Some(group), limit, "container")));
    }
    let mut limited = Vec::new();
    // Version 1 spells "no limit" as a huge number.
    for (group, limit, owner) in limits.into_iter().filter(|(_, limit, _)| *limit <= total) {
        let used = match group.map(used).transpose()?.flatten() {
            Some(used) => used,
            None => own_memory(root)?,
        };
        limited.push(Usage { used, limit, owner });
    }
    let fullness = |usage: &Usage| usage.used as f64 / usage.limit as f64;
    match limited
        .into_iter()
        .max_by(|a, b| fullness(a).total_cmp(&fullness(b)))
    {
        Some(usage) => Ok(usage),
        None => Ok(Usage {
            used: total.saturating_sub(
                host.field("MemAvailable")
                    .or_else(|_| host.field("MemFree"))?,
            ),
            limit: total,
            owner: "host",
        }),
    }
}

/// The container's memory, for frequent readings. It reads nothing where there is no limit.
#[derive(Default)]
pub(crate) struct Gauge(Vec<Group>);

impl Gauge {
    pub(crate) fn open(root: &Path) -> Self {
        let mut groups = cgroup::groups(root, "memory").unwrap_or_default();
        // Version 1 spells "no limit" as a huge number.
        groups.retain(|group| matches!(limit(group), Ok(Some(limit)) if limit < 1 << 60));
        for group in &mut groups {
            group.keep_open(match group.version {
                Version::V1 => [
                    "memory.stat",
                    "memory.usage_in_bytes",
                    "memory.limit_in_bytes",
                ],
                Version::V2 => ["memory.stat", "memory.current", "memory.max"],
            });
        }
        Self(groups)
    }

    /// Against the limit that leaves the least room.
    pub(crate) fn read(&self) -> Option<Usage> {
        let usages = self.0.iter().filter_map(|group| {
            Some(Usage {
                used: used(group).ok()??,
                limit: limit(group).ok()??,
                owner: "container",
            })
        });
        usages.min_by_key(|usage| usage.limit.saturating_sub(usage.used))
    }
}

fn limit(group: &Group) -> Result<Option<u64>, String> {
    let file = match group.version {
        Version::V1 => {
            // Unlike the file, this knows of ancestors outside the container's view.
            let stat = group.read_if_present("memory.stat")?;
            if let Some(Ok(limit)) = stat.map(|stat| stat.field("hierarchical_memory_limit")) {
                return Ok(Some(limit));
            }
            "memory.limit_in_bytes"
        }
        Version::V2 => "memory.max",
    };
    group.limit(file)?.map(|file| file.number(0)).transpose()
}

/// `None` if the group keeps no account.
fn used(group: &Group) -> Result<Option<u64>, String> {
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
    let Some(charged) = group.read_if_present(charged)? else {
        return Ok(None);
    };
    // gVisor has no `memory.stat`, and older kernels lack some of its fields.
    let stat = group.read_if_present("memory.stat")?;
    let cache = (reclaimable.iter()).filter_map(|name| stat.as_ref()?.field(name).ok());
    Ok(Some(cache.fold(charged.number(0)?, u64::saturating_sub)))
}

#[cfg(all(test, unix))]
mod tests {
    use super::{super::kernel::machine, *};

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
        read_within(files, None)
    }

    fn read_within(files: &[(&str, &str)], given: Option<u64>) -> (u64, u64, &'static str) {
        let usage = usage(machine(files).path(), given).unwrap();
        (usage.used, usage.limit, usage.owner)
    }

    #[test]
    fn a_gauge_follows_the_use_and_the_limit_through_files_that_it_keeps_open() {
        let root = machine(&[
            V2,
            ("proc/self/cgroup", "0::/\n"),
            ("cg/memory.max", "500\n"),
            ("cg/memory.current", "100\n"),
            ("cg/memory.stat", "inactive_file 30\n"),
        ]);
        let gauge = Gauge::open(root.path());
        let read = || gauge.read().map(|usage| (usage.used, usage.limit));
        assert_eq!(read(), Some((70, 500)));
        std::fs::write(root.path().join("cg/memory.current"), "400\n").unwrap();
        std::fs::write(root.path().join("cg/memory.max"), "600\n").unwrap();
        std::fs::remove_dir_all(root.path().join("cg")).unwrap();
        assert_eq!(read(), Some((370, 600)));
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
        let cause = usage(root.path(), None).unwrap_err();
        assert!(cause.ends_with("proc/self/status"), "{cause}");
    }

    #[test]
    fn a_given_limit_stands_in_for_a_task_that_is_out_of_sight() {
        let task = |max| {
            [
                HOST,
                V2,
                ("proc/self/cgroup", "0::/\n"),
                ("cg/memory.max", max),
                ("cg/memory.current", "950\n"),
                ("cg/memory.stat", "inactive_file 50\n"),
            ]
        };
        assert_eq!(read(&task("max\n")).2, "host");
        assert_eq!(read_within(&task("max\n"), Some(1000)), (900, 1000, GIVEN));
        assert_eq!(
            read_within(&task("990\n"), Some(1000)),
            (900, 990, "container")
        );
        assert_eq!(read_within(&task("max\n"), Some(u64::MAX)).2, "host");

        let no_group = [HOST, ("proc/self/status", "RssAnon:\t1 kB\n")];
        assert_eq!(read_within(&no_group, Some(2048)), (1024, 2048, GIVEN));
    }

    #[test]
    fn under_gvisor_what_is_there_is_used() {
        let files = [
            HOST,
            V1,
            ("proc/self/cgroup", "4:memory:/task/app\n"),
            ("proc/self/status", "VmRSS:\t2000 kB\n"),
            ("cg/memory.limit_in_bytes", "1000\n"),
            ("cg/memory.usage_in_bytes", "900\n"),
        ];
        assert_eq!(read(&files), (900, 1000, "container"));
        assert_eq!(own_memory(machine(&files).path()), Ok(2000 * 1024));
    }
}
