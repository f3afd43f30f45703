//! Space on a file system.

use std::path::{Path, PathBuf};

use super::{
    blocking::Calls,
    reading::{missing, share, size},
};
use crate::Outcome;

/// Pressure: warns once the file system that holds `path` is `warn_percent` full or more. Reads in
/// percent, as `df` does: space reserved for root is not free.
///
/// A mount that hangs costs one thread, however many runs time out on it.
///
/// ```
/// use operability::{Outcome, checks, health_check};
///
/// #[health_check(kind = "pressure", component = "uploads", measurement = "utilization")]
/// async fn uploads() -> Outcome {
///     checks::disk("/var/lib/uploads", 85).await
/// }
/// ```
pub async fn disk(path: impl AsRef<Path>, warn_percent: u8) -> Outcome {
    static READS: Calls<PathBuf, fs4::FsStats> = Calls::new();
    let path = path.as_ref();
    let owned = path.to_owned();
    let read = move || fs4::statvfs(owned).map_err(|error| error.to_string());
    match READS.run(path.to_owned(), read).await {
        Ok(stats) => {
            let used = stats.total_space().saturating_sub(stats.free_space()) as f64;
            let left = stats.available_space();
            share(
                used,
                used + left as f64,
                warn_percent,
                format_args!("{} is filling up, with {} left", path.display(), size(left)),
            )
        }
        Err(cause) => missing(format_args!("{}: {cause}", path.display())),
    }
}
