//! The service that the tests of `withdraw` and `dump` run: `withdrawn ADDRESS [OPTION...]`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use axum::serve::ListenerExt;
use operability::tls::rustls_0_23::Tls;
use operability::{Check, Expose, Operability, Outcome};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpSocket, UnixListener};

static STANDS_BY: AtomicBool = AtomicBool::new(false);

async fn leader() -> Outcome {
    if STANDS_BY.load(Relaxed) {
        Outcome::fail("another instance leads")
    } else {
        Outcome::pass()
    }
}

static STOCK: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
static STORE_IS_DOWN: AtomicBool = AtomicBool::new(false);

async fn store() -> Outcome {
    if STORE_IS_DOWN.load(Relaxed) {
        Outcome::fail("no route to postgres://app:hunter2@db\u{1b}[2J")
    } else {
        Outcome::pass().observed("redis://:hunter2@cache", "")
    }
}

async fn deadlock() {
    let _first = STOCK.lock().await;
    let _second = STOCK.lock().await;
}

#[tokio::main(worker_threads = 1)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let has = |option: &str| arguments.iter().any(|given| given == option);
    if has("squat") {
        return Ok(squat(&arguments[0]).await?);
    }

    let leader = Check::lifecycle("leader", "elected", leader).interval(Duration::from_millis(20));
    let builder = Operability::builder().check(leader);
    let ops = if has("embedded") {
        builder.build()?
    } else if has("commands-only") {
        builder.answer_commands().build()?
    } else {
        builder.answer_commands().handle_signals().build()?
    };

    if has("private") {
        let store = Check::dependency("store", "up", store).fail_after(1);
        ops.add_check(store.interval(Duration::from_millis(20)))?;
        ops.guard(operability::Guard::bearer("hunter2-hunter2-hunter2")?);
        ops.set_drain_timeout(Duration::from_secs(7));
    }

    // The next instance can then start on the same address before this one has ended.
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind(arguments[0].parse()?)?;
    let listener = socket.listen(1024)?;
    println!("listening on http://{}", listener.local_addr()?);

    let wedge = async || {
        println!("wedged");
        std::thread::sleep(Duration::MAX);
    };
    let app = Router::new()
        .route("/", get("hello"))
        .route("/wedge", get(wedge))
        .route("/hang", get(std::future::pending::<()>))
        .route("/stock/{item}", get(deadlock))
        .route(
            "/toggle",
            get(async || STORE_IS_DOWN.fetch_not(Relaxed).to_string()),
        )
        .route("/stand-by", get(async || STANDS_BY.store(true, Relaxed)));
    if has("tapped") {
        return Ok(ops.serve(listener.tap_io(|_| ()), app).await?);
    }
    let mut server = ops.serve(listener, app);
    if has("tls") {
        let _ = operability_tests::pki::provider().install_default();
        server = server.tls(Tls::from_pem_files("chain.pem", "key.pem")?);
    } else if has("verdicts") {
        server = server.expose(Expose::Verdicts);
    } else if has("nothing") {
        server = server.expose(Expose::Nothing);
    }
    Ok(server.await?)
}

/// Takes the name of another service's control socket, and prints what one client sends to it.
async fn squat(address: &str) -> std::io::Result<()> {
    let listener = UnixListener::bind(format!("\0operability/{address}"))?;
    println!("squatting");
    let mut heard = String::new();
    listener
        .accept()
        .await?
        .0
        .read_to_string(&mut heard)
        .await?;
    println!("heard {heard:?}");
    Ok(())
}
