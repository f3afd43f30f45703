//! Reads the values that several commands take.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use operability::__tool::parse_duration;

use crate::Error;

const LARGEST_FILE_MIB: u64 = 16;

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    match parse_duration(text) {
        Ok(duration) if duration <= Duration::from_secs(3600) => Ok(duration),
        Ok(_) => Err("it is longer than an hour".to_owned()),
        Err(problem) => Err(format!("it {problem}")),
    }
}

pub(super) fn timeout(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|timeout| !timeout.is_zero())
        .ok_or_else(|| "it leaves no time".to_owned())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let (limit, name, mut bytes) = (LARGEST_FILE_MIB << 20, path.display(), Vec::new());
    let length = File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::new(format!("can't read {name}: {error}")))?;
    if length as u64 > limit {
        let problem = format!("{name} is over the limit of {LARGEST_FILE_MIB} MiB");
        return Err(Error::new(problem));
    }
    Ok(bytes)
}
