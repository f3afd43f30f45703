//! A lock that is stuck fails, and one that is only busy doesn't.

use std::sync::Arc;
use std::time::Duration;

use operability::Status::{Fail, Pass, Warn};
use operability::checks::{self, Lock};
use operability_tests::wait::eventually;
use tokio::time::sleep;

use crate::is;

const LIMIT: Duration = Duration::from_secs(10);

async fn fails_until_released(lock: &Arc<impl Lock>, guard: impl Sized) {
    is(&checks::lock(lock, LIMIT).await, Pass, "");
    sleep(LIMIT * 3 / 5).await;
    is(
        &checks::lock(lock, LIMIT).await,
        Warn,
        "waiting for the lock",
    );
    sleep(LIMIT / 2).await;
    is(&checks::lock(lock, LIMIT).await, Fail, "could not be taken");
    drop(guard);
    // A waiter's thread runs on the real clock, and the paused one would race ahead of it.
    while Arc::strong_count(lock) > 1 {
        tokio::task::yield_now().await;
    }
    is(&checks::lock(lock, LIMIT).await, Pass, "");
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_lock_fails_while_it_is_stuck() {
    let lock = Arc::new(std::sync::Mutex::new(()));
    fails_until_released(&lock, lock.lock()).await;
    let lock = Arc::new(std::sync::RwLock::new(()));
    fails_until_released(&lock, lock.write()).await;
    let lock = Arc::new(tokio::sync::Mutex::new(()));
    fails_until_released(&lock, lock.lock().await).await;
    let lock = Arc::new(tokio::sync::RwLock::new(()));
    fails_until_released(&lock, lock.write().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_is_always_held_but_changes_hands_passes() {
    let lock = Arc::new(tokio::sync::Mutex::new(()));
    for _ in 0..3 {
        let lock = lock.clone();
        tokio::spawn(async move {
            loop {
                let _held = lock.lock().await;
                sleep(Duration::from_millis(700)).await;
            }
        });
    }
    for _ in 0..60 {
        sleep(Duration::from_millis(1001)).await;
        assert!(lock.try_lock().is_err());
        is(&checks::lock(&lock, LIMIT).await, Pass, "");
    }
}

#[tokio::test(start_paused = true)]
async fn time_for_which_the_process_stood_still_does_not_count() {
    let lock = Arc::new(tokio::sync::Mutex::new(()));
    let _held = lock.lock().await;
    is(&checks::lock(&lock, LIMIT).await, Pass, "");
    sleep(Duration::from_secs(1)).await;
    tokio::time::advance(100 * LIMIT).await;
    sleep(Duration::from_secs(1)).await;
    is(&checks::lock(&lock, LIMIT).await, Pass, "");
}

#[tokio::test]
async fn poison_and_a_silly_limit_only_warn() {
    let lock = Arc::new(std::sync::Mutex::new(()));
    is(
        &checks::lock(&lock, Duration::ZERO).await,
        Warn,
        "at least 1s",
    );
    let poisoned = lock.clone();
    std::thread::spawn(move || {
        let _held = poisoned.lock();
        panic!("on purpose");
    });
    eventually("poison", async || lock.is_poisoned()).await;
    is(&checks::lock(&lock, LIMIT).await, Warn, "poisoned");
}
