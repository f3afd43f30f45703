//! Where this process's control groups are in the file system.

use std::fs;
use std::path::{Component, Path, PathBuf};

use procfs_core::{FromBufRead, ProcessCGroups, process::MountInfo};

use super::kernel::File;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    V1,
    V2,
}

/// One control group, under one controller.
#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) version: Version,
    /// Its path in the hierarchy.
    pub(crate) name: PathBuf,
    pub(crate) directory: PathBuf,
    kept: Vec<(&'static str, fs::File)>,
}

impl Group {
    pub(crate) fn read(&self, file: &str) -> Result<File, String> {
        File::read(&self.directory.join(file))
    }

    pub(crate) fn read_if_present(&self, file: &str) -> Result<Option<File>, String> {
        let path = self.directory.join(file);
        match self.kept.iter().find(|(name, _)| *name == file) {
            Some((_, open)) => File::read_again(open, &path).map(Some),
            None => File::read_if_present(&path),
        }
    }

    /// Opens those of `files` that exist, so that they can be read when descriptors have run out.
    pub(super) fn keep_open(&mut self, files: [&'static str; 3]) {
        let open = |name| Some((name, fs::File::open(self.directory.join(name)).ok()?));
        self.kept = files.into_iter().filter_map(open).collect();
    }

    /// The file with a limit, unless it sets none. It is absent where the controller is off.
    pub(crate) fn limit(&self, file: &str) -> Result<Option<File>, String> {
        let file = self.read_if_present(file)?;
        Ok(file.filter(|file| !matches!(file.text.split_whitespace().next(), Some("max" | "-1"))))
    }
}

/// The process's group and then its ancestors, as far up as they are mounted: a limit on any of
/// them binds the process. `root` is `/`, except in tests.
pub(crate) fn groups(root: &Path, controller: &str) -> Result<Vec<Group>, String> {
    let Some(file) = File::read_if_present(&root.join("proc/self/cgroup"))? else {
        return Ok(Vec::new());
    };
    let ProcessCGroups(memberships) = ProcessCGroups::from_buf_read(file.text.as_bytes())
        .map_err(|_| "/proc/self/cgroup is malformed")?;

    // A machine can mount both versions, and a controller that version 1 has is not in version 2.
    let v1 = memberships
        .iter()
        .find(|membership| membership.controllers.iter().any(|name| name == controller));
    let v2 = memberships
        .iter()
        .find(|membership| membership.hierarchy == 0);
    let (version, name) = match (v1, v2) {
        (Some(membership), _) => (Version::V1, Path::new(&membership.pathname)),
        (None, Some(membership)) => (Version::V2, Path::new(&membership.pathname)),
        (None, None) => return Ok(Vec::new()),
    };

    // Last first, because a later mount covers an earlier one.
    let mounts = File::read(&root.join("proc/self/mountinfo"))?;
    let groups = (mounts.text.lines().rev())
        .filter_map(|line| MountInfo::from_line(line).ok())
        .filter(|mount| match version {
            Version::V1 => {
                mount.fs_type == "cgroup" && mount.super_options.contains_key(controller)
            }
            Version::V2 => mount.fs_type == "cgroup2",
        })
        .find_map(|mount| groups_under(root, &mount, version, name));
    Ok(groups.unwrap_or_default())
}

/// A container without a cgroup namespace knows its group by the host's name for it, but has only
/// that subtree mounted. The mount's own root tells how much of the name to leave out.
fn groups_under(
    root: &Path,
    mount: &MountInfo,
    version: Version,
    name: &Path,
) -> Option<Vec<Group>> {
    let top = unescape(&mount.root);
    let below = name.strip_prefix(&top).ok()?;
    if below.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    let mount_point = unescape(mount.mount_point.to_str()?);
    let mount_point = root.join(mount_point.strip_prefix("/").ok()?);
    let groups = below.ancestors().map(|below| Group {
        version,
        name: top.join(below),
        directory: mount_point.join(below),
        kept: Vec::new(),
    });
    Some(groups.collect())
}

/// `mountinfo` writes these in octal, and systemd puts backslashes in the names of groups.
fn unescape(path: &str) -> PathBuf {
    let path = path.replace(r"\040", " ").replace(r"\011", "\t");
    path.replace(r"\134", r"\").into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::{super::kernel::machine, *};

    fn directories(cgroup: &str, mounts: &[&str]) -> Vec<String> {
        let root = machine(&[
            ("proc/self/cgroup", cgroup),
            ("proc/self/mountinfo", &mounts.join("\n")),
        ]);
        let groups = groups(root.path(), "memory").unwrap();
        let relative = |group: &Group| {
            let path = group.directory.strip_prefix(root.path()).unwrap();
            path.to_str().unwrap().to_owned()
        };
        groups.iter().map(relative).collect()
    }

    const V2: &str = "30 20 0:26 / /cg rw - cgroup2 cgroup2 rw";

    #[test]
    fn on_a_host_every_ancestor_counts() {
        assert_eq!(
            directories("0::/a.slice/b.service\n", &[V2]),
            ["cg/a.slice/b.service", "cg/a.slice", "cg"]
        );
    }

    #[test]
    fn in_a_namespace_the_group_is_the_mount() {
        assert_eq!(directories("0::/\n", &[V2]), ["cg"]);
    }

    #[test]
    fn without_a_namespace_the_hosts_part_of_the_name_is_left_out() {
        let mount = "31 20 0:27 /docker/f00 /cg/memory ro - cgroup cgroup rw,memory";
        assert_eq!(
            directories("4:memory:/docker/f00\n", &[mount]),
            ["cg/memory"]
        );
        assert_eq!(
            directories("4:memory:/docker/f00/app\n", &[mount]),
            ["cg/memory/app", "cg/memory"]
        );
    }

    #[test]
    fn version_1_wins_where_it_has_the_controller() {
        let cpu = "31 20 0:27 / /v1/cpu rw - cgroup cgroup rw,cpu,cpuacct";
        let memory = "32 20 0:28 / /v1/memory rw - cgroup cgroup rw,memory";
        assert_eq!(
            directories("4:memory:/\n3:cpu,cpuacct:/x\n0::/y\n", &[memory, cpu, V2]),
            ["v1/memory"]
        );
        assert_eq!(directories("3:cpu,cpuacct:/x\n0::/\n", &[cpu, V2]), ["cg"]);
    }

    #[test]
    fn names_may_hold_colons_spaces_and_backslashes() {
        let mount = r"31 20 0:27 /a\134x2db:cri:c /my\040cg ro - cgroup2 cgroup2 rw";
        assert_eq!(directories(r"0::/a\x2db:cri:c", &[mount]), ["my cg"]);
    }

    #[test]
    fn another_groups_mount_is_never_read() {
        let sibling = "31 20 0:27 /docker/f0 /other ro - cgroup2 cgroup2 rw";
        assert!(directories("0::/docker/f00\n", &[sibling]).is_empty());
        let hosts = "31 20 0:27 /../.. /host/cg ro - cgroup2 cgroup2 rw";
        assert_eq!(directories("0::/\n", &[V2, hosts]), ["cg"]);
        assert!(directories("0::/../outside\n", &[V2]).is_empty());
    }
}
