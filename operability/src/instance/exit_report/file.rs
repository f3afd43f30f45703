//! The report's file, and the form of its text.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use jiff::Timestamp;

use crate::info::Info;
use crate::lifecycle::EXIT_REPORT;
use crate::support::mask::{mask, mask_and_cut};
use crate::support::sync::lock;
use crate::support::text::one_line;

/// The most that the kubelet keeps.
const LIMIT: usize = 4096;
const KUBERNETES: &str = "/dev/termination-log";

/// It is opened ahead of need, since descriptors may have run out by then.
pub(super) struct ReportFile {
    /// The variable's value, unless this is Kubernetes's file.
    pub(super) named: Option<String>,
    file: File,
    /// The bytes that we wrote last. The application may write Kubernetes's file too.
    ours: Mutex<Range<u64>>,
}

impl ReportFile {
    /// Opens the file that the variable names, or else Kubernetes's if it is there.
    pub(super) fn open(
        named: Option<&str>,
        owns_the_process: bool,
    ) -> Result<Option<Self>, String> {
        let file = match named {
            Some("/dev/null") => None,
            Some(path) => Some(
                open(path, true)
                    .map_err(|error| format!("{EXIT_REPORT}: can't write {path:?}: {error}"))?,
            ),
            None => owns_the_process
                .then(|| open(KUBERNETES, false).ok())
                .flatten(),
        };
        Ok(file.map(|file| Self {
            named: named.map(str::to_owned),
            file,
            ours: Mutex::default(),
        }))
    }

    /// Empties the file, and returns what an earlier process left in it, masked and on one line.
    pub(super) fn take_earlier(&self) -> Option<String> {
        let (path, mut bytes) = (self.named.as_deref().unwrap_or(KUBERNETES), Vec::new());
        let _ = File::open(path).and_then(|file| file.take(LIMIT as u64).read_to_end(&mut bytes));
        let _ = self.file.set_len(0);
        let text = mask(&String::from_utf8_lossy(&bytes));
        let lines: Vec<_> = text.trim().lines().map(one_line).collect();
        (!lines.is_empty()).then(|| lines.join(" | "))
    }

    /// Puts `text` in place of the last one. It may block.
    pub(super) fn replace(&self, text: &str) -> io::Result<()> {
        let (mut file, mut ours) = (&self.file, lock(&self.ours));
        let length = file.metadata()?.len();
        if self.named.is_none() && length != ours.end {
            if text.is_empty() {
                return Ok(());
            }
            ours.start = length.min(LIMIT as u64);
        }
        ours.end = ours.start + text.len() as u64;
        file.seek(SeekFrom::Start(ours.start))?;
        file.write_all(text.as_bytes())?;
        file.set_len(ours.end)
    }
}

fn open(path: &str, create: bool) -> io::Result<File> {
    // Opening a pipe would block, and a report can't be taken back from one.
    if Path::new(path)
        .metadata()
        .is_ok_and(|metadata| !metadata.is_file())
    {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::options()
        .write(true)
        .create(create)
        .truncate(false)
        .open(path)
}

/// A heading that says whose report it is, and as many of `lines` as fit.
pub(super) fn compose(info: &Info, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let attributes = info.attributes();
    let get = |key: &str| attributes.get(key).and_then(|value| value.as_str());
    let service = ["service.name", "service.version"]
        .into_iter()
        .filter_map(get);
    let heading = format!(
        "operability exit report, {:.0}, {}, instance {}",
        Timestamp::now(),
        service.collect::<Vec<_>>().join(" "),
        get("service.instance.id").unwrap_or("unknown")
    );
    let (mut text, mut left_out) = (String::new(), 0);
    for line in [heading].into_iter().chain(lines) {
        // Masked before it is escaped, which could hide where a secret starts, and cut after.
        let line = mask_and_cut(&one_line(&mask_and_cut(&line)));
        // The last line needs room too.
        if text.len() + line.len() < LIMIT - 40 {
            text.extend([&line, "\n"]);
        } else {
            left_out += 1;
        }
    }
    text.extend((left_out > 0).then(|| format!("and {left_out} more\n")));
    text
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn what_the_application_wrote_in_kubernetess_file_is_kept() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let file = ReportFile {
            named: None,
            file: path.reopen().unwrap(),
            ours: Mutex::default(),
        };
        let after = |text| {
            file.replace(text).unwrap();
            fs::read_to_string(&path).unwrap()
        };
        assert_eq!(after("ours"), "ours");
        fs::write(&path, "theirs\n").unwrap();
        assert_eq!(after(""), "theirs\n");
        assert_eq!(after("ours"), "theirs\nours");
        assert_eq!(after("later"), "theirs\nlater");
        assert_eq!(after(""), "theirs\n");
    }
}
