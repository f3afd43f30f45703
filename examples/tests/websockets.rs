//! A WebSocket works through the delay, and then ends with a close frame.

use std::process::Command;

use futures_util::{SinkExt, StreamExt};
use operability_tests::http::until_status;
use operability_tests::process::{Process, Signal};
use operability_tests::wait::in_time;
use tokio_tungstenite::connect_async;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;

#[tokio::test]
async fn a_socket_echoes_through_the_delay_and_is_then_told_to_reconnect() {
    let mut service = Process::spawn(
        Command::new(env!("CARGO_BIN_EXE_websockets")).env("ADDRESS", "127.0.0.1:0"),
    );
    let address = service.address_after("ws://").await;
    until_status(address, "/-/ready", 200).await;
    let (mut socket, _) = connect_async(format!("ws://{address}/echo")).await.unwrap();

    service.signal(Signal::TERM);
    until_status(address, "/-/ready", 503).await;
    socket.send(Message::text("still there?")).await.unwrap();
    let mut next = async || {
        in_time("a message", socket.next())
            .await
            .transpose()
            .unwrap()
    };
    assert_eq!(next().await, Some(Message::text("still there?")));

    let goodbye = next().await;
    assert!(
        matches!(&goodbye, Some(Message::Close(Some(frame))) if frame.code == CloseCode::Restart),
        "{goodbye:?}"
    );
    assert_eq!(next().await, None);
    assert!(service.exit().await.success());
    let output = service.output.text();
    assert!(output.contains("every socket has ended") && !output.contains("timed out"));
}
