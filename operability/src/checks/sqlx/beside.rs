//! Asks the server on a connection beside the pool, set up as the pool would set it up.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use super::question::{Fault, Question};
use super::sqlx::pool::{PoolConnection, PoolOptions};
use super::sqlx::{ConnectOptions, Connection, Database, Error, Pool};

pub(super) async fn ask<DB: Database>(
    pool: &Pool<DB>,
    question: Question<DB>,
) -> Result<(), Fault> {
    // Twice, because a server that is starting or full can refuse one connection and take the next.
    for _ in 0..2 {
        if let Some(connection) = first_try(&copy_of(pool)).await {
            let connection = connection.map_err(Fault::Server)?;
            return ask_and_close::<DB>(connection.detach(), question).await;
        }
        // A pool keeps to itself why it has to try again. A bare connection tells.
        let bare = pool.connect_options().connect().await;
        ask_and_close::<DB>(bare.map_err(Fault::Server)?, question).await?;
    }
    Err(Fault::SetUp)
}

/// An empty pool of one, with the same hooks. sqlx has no other way to run them.
fn copy_of<DB: Database>(pool: &Pool<DB>) -> Pool<DB> {
    let of_one = |options: PoolOptions<DB>| {
        let options = options.min_connections(0).max_connections(1);
        let options = options.idle_timeout(None).max_lifetime(None);
        options.connect_lazy_with((*pool.connect_options()).clone())
    };
    // The options may name a parent, which may be busy. It can be replaced, but not removed.
    of_one(pool.options().clone().parent(of_one(PoolOptions::new())))
}

/// `None` if the pool's first try gave no connection, and no error of the server's either.
///
/// When a hook fails or the server refuses, a pool silently tries again until its timeout. It
/// borrows its connect options for each try, so we count the tries by giving it a new copy whenever
/// it has borrowed one. A time limit could not tell a second try from a slow or overloaded first.
async fn first_try<DB: Database>(pool: &Pool<DB>) -> Option<Result<PoolConnection<DB>, Error>> {
    let mut acquire = pin!(pool.acquire());
    let mut tried = false;
    poll_fn(|context| match acquire.as_mut().poll(context) {
        Poll::Ready(Err(Error::PoolTimedOut)) => Poll::Ready(None),
        Poll::Ready(result) => Poll::Ready(Some(result)),
        Poll::Pending => {
            let options = pool.connect_options();
            // One is the pool's own, and one is ours.
            if Arc::strong_count(&options) > 2 {
                if std::mem::replace(&mut tried, true) {
                    return Poll::Ready(None);
                }
                pool.set_connect_options((*options).clone());
            }
            Poll::Pending
        }
    })
    .await
}

async fn ask_and_close<DB: Database>(
    mut connection: DB::Connection,
    question: Question<DB>,
) -> Result<(), Fault> {
    let answer = question(&mut connection).await;
    if !matches!(answer, Err(Fault::Server(_))) {
        // The server has answered. A goodbye only keeps a warning out of its log.
        let _ = connection.close().await;
    }
    answer
}
