//! The thread that does the slow work. It exists only while the service is sick.
//!
//! It may get stuck behind whatever it was asked to look at, such as the allocator's lock. So it
//! holds no lock that others need while it works, and nobody waits for it without a limit.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::sync::lock;
use crate::support::threads;

type Errand = Box<dyn FnOnce() + Send>;

const QUEUE: usize = 64;
const IDLE: Duration = Duration::from_secs(60);
const LONGEST_REST: Duration = Duration::from_millis(250);

/// The process's, as the symbol tables are.
static ERRANDS: Mutex<Option<SyncSender<Errand>>> = Mutex::new(None);

/// Never waits. The errand is dropped if too many are waiting, or if no thread can be had.
/// `tidy` is called when the thread ends.
pub(super) fn send(errand: impl FnOnce() + Send + 'static, tidy: fn()) {
    let errand: Errand = Box::new(errand);
    let mut unstarted = None;
    let _refused = lock(&ERRANDS)
        .get_or_insert_with(|| {
            let (sender, errands) = mpsc::sync_channel(QUEUE);
            unstarted = Some(errands);
            sender
        })
        .try_send(errand);
    if let Some(errands) = unstarted
        && (loader_is_stuck() || threads::spawn("ops-stacks", move || run(&errands, tidy)).is_err())
    {
        *lock(&ERRANDS) = None;
    }
}

fn run(errands: &Receiver<Errand>, tidy: fn()) {
    let work = |errand: Errand| {
        let started = Instant::now();
        let _ = catch_unwind(AssertUnwindSafe(errand));
        // However much is asked, most of this thread's time goes back to the service.
        thread::sleep((3 * started.elapsed()).min(LONGEST_REST));
    };
    while let Ok(errand) = errands.recv_timeout(IDLE) {
        work(errand);
    }
    let sender = lock(&ERRANDS).take();
    drop(sender);
    errands.iter().for_each(work);
    tidy();
}

/// Starting a thread takes a lock of glibc's loader, so the caller would get stuck too.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn loader_is_stuck() -> bool {
    use std::fs;

    let hex = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let loader: Vec<_> = String::from_utf8_lossy(&maps)
        .lines()
        .filter(|line| line.contains("/ld-linux") || line.contains("/ld-2."))
        .filter_map(|line| line.split(' ').next()?.split_once('-'))
        .filter_map(|(start, end)| Some(hex(start)?..hex(end)?))
        .collect();
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten();
    threads
        .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("syscall")).ok())
        .filter_map(|call| hex(call.split_whitespace().last()?))
        .any(|pc| loader.iter().any(|code| code.contains(&pc)))
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn loader_is_stuck() -> bool {
    false
}
