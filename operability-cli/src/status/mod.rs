//! `operability status`: asks every instance of a fleet, and compares the answers.

mod client;
mod instance;
mod report;
mod table;
mod target;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub(crate) use client::Client;
use instance::Instance;
pub(crate) use report::Report;
pub(crate) use target::Target;

/// The most instances that are asked at once.
const PARALLEL: usize = 512;

pub(crate) async fn survey(targets: &[Target], client: &Arc<Client>) -> Report {
    let turns = Arc::new(Semaphore::new(parallel()));
    let mut seen = BTreeSet::new();
    let targets = targets.iter().filter(|target| seen.insert(*target));
    let asking: Vec<_> = targets
        .map(|target| tokio::spawn(ask_target(target.clone(), client.clone(), turns.clone())))
        .collect();
    let mut instances = Vec::new();
    for target in asking {
        let rows = target.await;
        instances
            .extend(rows.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())));
    }
    Report::new(instances)
}

/// At least one row, in the order of the addresses.
async fn ask_target(target: Target, client: Arc<Client>, turns: Arc<Semaphore>) -> Vec<Instance> {
    let turn = turns.acquire().await;
    let addresses = match target.resolve(client.timeout).await {
        Ok(addresses) => addresses,
        Err(problem) => return vec![Instance::unresolved(&target, &problem)],
    };
    drop(turn);
    let ask = |address| {
        let (target, client, turns) = (target.clone(), client.clone(), turns.clone());
        async move {
            let _turn = turns.acquire().await;
            Instance::ask(&client, &target, address).await
        }
    };
    let asking: JoinSet<_> = addresses.into_iter().map(ask).collect();
    let mut rows = asking.join_all().await;
    rows.sort_by_key(|row| row.address);
    // 127.0.0.1 and ::1 are one machine, and a service often listens on only one of them.
    if target.host == "localhost" {
        rows.sort_by_key(|row| row.live.is_none());
        rows.truncate(1);
    }
    rows
}

/// Each takes a descriptor, and macOS allows only 256 unless it is asked for more.
fn parallel() -> usize {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        const OTHER_USES: u64 = 32;

        let mut limit = getrlimit(Resource::Nofile);
        let wanted = PARALLEL as u64 + OTHER_USES;
        if let Some(soft) = limit.current.filter(|soft| *soft < wanted) {
            let raised = limit.maximum.map_or(wanted, |hard| hard.min(wanted));
            limit.current = Some(raised);
            let usable = setrlimit(Resource::Nofile, limit).map_or(soft, |()| raised);
            return usize::try_from(usable.saturating_sub(OTHER_USES)).map_or(1, |it| it.max(1));
        }
    }
    PARALLEL
}
