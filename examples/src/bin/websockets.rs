//! An echo server whose WebSockets say goodbye when the instance closes, so that clients reconnect
//! to another one.

use axum::Router;
use axum::extract::ws::{CloseFrame, Message, WebSocket, close_code};
use axum::extract::{State, WebSocketUpgrade};
use axum::response::Response;
use axum::routing::any;
use operability::Operability;

#[operability::main]
async fn main(ops: Operability) -> anyhow::Result<()> {
    tracing_subscriber::fmt().init();

    let app = Router::new()
        .route("/echo", any(upgrade))
        .with_state(ops.clone());

    let address = std::env::var("ADDRESS").unwrap_or_else(|_| "127.0.0.1:8080".to_owned());
    let server = ops.bind(address).await?;
    println!("ws://{}/echo", server.local_addr());

    // This waits for the sockets too, so clean-up after it can't pull anything from under them.
    server.serve(app).await?;
    println!("every socket has ended");
    Ok(())
}

async fn upgrade(State(ops): State<Operability>, request: WebSocketUpgrade) -> Response {
    request.on_upgrade(async move |socket| {
        if let Err(error) = echo(socket, ops).await {
            tracing::debug!(%error, "a socket broke");
        }
    })
}

async fn echo(mut socket: WebSocket, ops: Operability) -> Result<(), axum::Error> {
    // Not `draining()`: a client that reconnected that early could be routed back here.
    let mut closing = std::pin::pin!(ops.closing());
    loop {
        tokio::select! {
            () = &mut closing => break,
            message = socket.recv() => match message.transpose()? {
                Some(data @ (Message::Text(_) | Message::Binary(_))) => socket.send(data).await?,
                Some(_) => {}
                None => return Ok(()),
            },
        }
    }

    let goodbye = CloseFrame {
        code: close_code::RESTART,
        reason: "restarting".into(),
    };
    socket.send(Message::Close(Some(goodbye))).await?;
    // Leaving before the client's own close frame could reset the connection and lose ours.
    while socket.recv().await.transpose()?.is_some() {}
    Ok(())
}
