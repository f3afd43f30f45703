//! A time limit that a lagging runtime or a frozen process can't use up.

use std::pin::pin;
use std::time::Duration;

const LONGEST_SLICE: Duration = Duration::from_millis(250);

/// Like `tokio::time::timeout`, but it counts slices of time at their nominal length. However late
/// a slice ends, `future` is left the rest of them, and there are always at least ten.
pub(crate) async fn within<F: Future>(limit: Duration, future: F) -> Option<F::Output> {
    let slice = (limit / 10).clamp(Duration::from_millis(1), LONGEST_SLICE);
    let mut future = pin!(future);
    let mut left = limit;
    while !left.is_zero() {
        if let Ok(output) = tokio::time::timeout(slice.min(left), &mut future).await {
            return Some(output);
        }
        left = left.saturating_sub(slice);
    }
    None
}
