//! The text files of `/proc` and `/sys`.

use std::{
    fs,
    io::{self, Read, Seek},
    path::{Path, PathBuf},
};

/// What one of the kernel's files held, and its path for error messages.
pub(crate) struct File {
    path: PathBuf,
    pub(crate) text: String,
}

impl File {
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        Self::read_if_present(path)?.ok_or_else(|| format!("this system has no {}", path.display()))
    }

    pub(crate) fn read_if_present(path: &Path) -> Result<Option<Self>, String> {
        match fs::read(path) {
            // The names of mounts and of the process are any bytes.
            Ok(bytes) => Ok(Some(Self {
                path: path.to_owned(),
                text: String::from_utf8_lossy(&bytes).into_owned(),
            })),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("cannot read {}: {error}", path.display())),
        }
    }

    /// Reads a file again that was opened earlier from `path`.
    pub(super) fn read_again(mut open: &fs::File, path: &Path) -> Result<Self, String> {
        let mut text = String::with_capacity(4096);
        (open.rewind().and_then(|()| open.read_to_string(&mut text)))
            .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let path = path.to_owned();
        Ok(Self { path, text })
    }

    /// The number that is the file's word at `index`.
    pub(crate) fn number(&self, index: usize) -> Result<u64, String> {
        let word = self.text.split_whitespace().nth(index);
        word.and_then(|word| word.parse().ok())
            .ok_or_else(|| format!("{} holds no number", self.path.display()))
    }

    /// The number on the line `name 12` or, in bytes, `name: 12 kB`.
    pub(crate) fn field(&self, name: &str) -> Result<u64, String> {
        let value = self.text.lines().find_map(|line| {
            let mut words = line.split_whitespace();
            words
                .next()
                .filter(|key| key.trim_end_matches(':') == name)?;
            let number: u64 = words.next()?.parse().ok()?;
            number.checked_mul(if words.next() == Some("kB") { 1024 } else { 1 })
        });
        value.ok_or_else(|| format!("{} has no `{name}`", self.path.display()))
    }
}

/// A file system root with these files, to stand for a machine that the tests don't run on.
#[cfg(test)]
pub(crate) fn machine(files: &[(&str, &str)]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}
