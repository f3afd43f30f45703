//! A place that is being looked up.

use std::path::Path;
use std::sync::{Once, mpsc};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::place::Place;
use super::{errands, symbols};
use crate::support::events::{Event, Level};
use crate::support::machine::memory::usage;

/// What loading symbols may take, besides a share of the binary's size.
const SYMBOLS: u64 = 64 << 20;

/// The answer to a question that another thread works on.
#[derive(Debug, Clone)]
pub(crate) struct Lookup(watch::Receiver<Option<Place>>);

impl Lookup {
    pub(super) fn nothing() -> Self {
        Self(watch::channel(None).1)
    }

    pub(super) fn start(find: impl FnOnce() -> Option<Place> + Send + 'static) -> Self {
        let (answer, lookup) = watch::channel(None);
        let errand = move || {
            let place = find();
            if place.as_ref().is_some_and(Place::lacks_lines) {
                suggest_line_tables();
            }
            answer.send_replace(place);
        };
        errands::send(errand, symbols::unload);
        Self(lookup)
    }

    /// `None` while it is pending, and if nothing could be found out.
    pub(crate) fn place(&self) -> Option<Place> {
        self.0.borrow().clone()
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.0.has_changed().is_ok()
    }

    /// It may never finish, so give it a time limit.
    pub(crate) async fn finished(mut self) -> Option<Place> {
        self.0.wait_for(Option::is_some).await.ok()?.clone()
    }
}

/// Blocks until the lookups that have been started are finished, or until `deadline`.
pub(crate) fn wait_for_lookups(deadline: Instant) {
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        let (done, finished) = mpsc::channel();
        errands::send(move || done.send(()).unwrap_or_default(), symbols::unload);
        if finished.recv_timeout(left).is_ok() {
            return;
        }
        // The queue may have been full.
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn suggest_line_tables() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let advice = "to see the file and line where code hangs, set `debug = \"line-tables-only\"` \
            under `[profile.release]` in Cargo.toml, and don't strip the binary";
        Event::new(Level::Warning, advice).send();
    });
}

/// Whether symbols can be loaded without risking the kernel's kill. `None` if that can't be told,
/// as when descriptors have run out.
pub(super) fn memory_to_spare() -> Option<bool> {
    if !cfg!(target_os = "linux") {
        return Some(true);
    }
    let binary = std::fs::metadata("/proc/self/exe").map_or(0, |binary| binary.len());
    has_room(Path::new("/"), binary)
}

fn has_room(root: &Path, binary: u64) -> Option<bool> {
    let memory = usage(root, None).ok()?;
    Some(memory.limit.saturating_sub(memory.used) >= SYMBOLS + binary / 4)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use crate::support::machine::kernel::machine;

    #[test]
    fn symbols_are_not_loaded_near_the_memory_limit() {
        let room = |used: u64, binary: u64| {
            let root = machine(&[
                ("proc/meminfo", "MemTotal: 8000000 kB\n"),
                (
                    "proc/self/mountinfo",
                    "30 20 0:26 / /cg rw - cgroup2 none rw",
                ),
                ("proc/self/cgroup", "0::/\n"),
                ("cg/memory.max", &(256_u64 << 20).to_string()),
                ("cg/memory.current", &(used << 20).to_string()),
            ]);
            has_room(root.path(), binary << 20).unwrap()
        };
        assert!(room(100, 40));
        assert!(!room(200, 40));
        assert!(!room(100, 400));
        assert_eq!(has_room(machine(&[]).path(), 0), None);
    }
}
