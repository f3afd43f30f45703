//! The program that the deployment tests put into containers.
//!
//! `serve ADDRESS` is the service, and `serve ADDRESS IP` one whose callers seem to come from `IP`.
//! `get PATH` is a client for it, since its image holds nothing else. Any other arguments are printed.

use std::sync::Mutex;
use std::sync::mpsc::TryRecvError;
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::routing::get;
use operability::{Operability, Outcome, checks, health_check};
use operability_tests::disguise::Disguised;
use operability_tests::http;

static BROKEN: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn state_of(part: &str) -> Outcome {
    if BROKEN.lock().unwrap().iter().any(|broken| broken == part) {
        Outcome::fail("broken on request")
    } else {
        Outcome::pass()
    }
}

#[health_check(
    kind = "liveness",
    component = "worker",
    measurement = "progress",
    interval = "100ms"
)]
async fn worker() -> Outcome {
    state_of("worker")
}

#[health_check(
    kind = "dependency",
    component = "database",
    measurement = "connectivity",
    interval = "100ms"
)]
async fn database() -> Outcome {
    state_of("database")
}

#[health_check(kind = "lifecycle", component = "leader", measurement = "elected")]
async fn leader() {}

/// Its key means something in every language that `wiring` writes.
#[health_check(
    kind = "dependency",
    on_failure = "unready",
    component = "q\" $(HOME) ${HOME} \\ #é\u{2028}\u{fffe}🦀",
    measurement = "depth"
)]
async fn queue() {}

#[operability::main(shutdown_delay = "1s", drain_timeout = "24s", grace_period = "45s")]
async fn main(ops: Operability) -> std::io::Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let words: Vec<_> = arguments.iter().map(|word| word.to_str()).collect();
    match words[..] {
        [Some("serve"), Some(address)] => return serve(ops, address).await,
        [Some("serve"), Some(address), Some(peer)] => {
            let listener = tokio::net::TcpListener::bind(address).await?;
            println!("listening on http://{}", listener.local_addr()?);
            let listener = Disguised(listener, peer.parse().unwrap());
            return ops.serve(listener, Router::new()).await;
        }
        [Some("get"), Some(path)] => {
            let address = ([127, 0, 0, 1], 8080).into();
            println!("{}", http::get(address, path).await.text());
        }
        _ => println!("main got {arguments:?}"),
    }
    Ok(())
}

async fn serve(ops: Operability, address: &str) -> std::io::Result<()> {
    let lifecycle = ops.clone();
    let slow = async move || {
        println!("a slow request began");
        lifecycle.closing().await;
        tokio::time::sleep(Duration::from_millis(500)).await;
        "answered during the drain"
    };
    let break_part = async |Path(part)| BROKEN.lock().unwrap().push(part);
    let app = Router::new()
        .route("/slow", get(slow))
        .route("/limits", get(limits))
        .route("/break/{part}", get(break_part));

    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    ops.serve(listener, app).await?;
    println!("cleaned up");
    Ok(())
}

/// What the pressure checks say while it holds 64 MiB and a thread spins, one to a line.
async fn limits() -> String {
    let held = std::hint::black_box(vec![1_u8; 64 << 20]);
    let (_spinning, stop) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || while stop.try_recv() == Err(TryRecvError::Empty) {});
    let outcomes = tokio::join!(
        checks::memory(25),
        checks::cpu(1),
        checks::cpu_throttling(1)
    );
    drop(held);
    <[Outcome; 3]>::from(outcomes)
        .map(|outcome| format!("{outcome:?}"))
        .join("\n")
}
