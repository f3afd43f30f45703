//! A pool of one HTTP/2 connection, shared by several clients. It sends a request again only if the
//! server says that it did not process it (RFC 9113, section 8.7).

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::Request;
use h2::Reason;
use h2::client::{ResponseFuture, SendRequest};
use tokio::sync::Mutex;

use super::{Answer, Shared};
use crate::service::PATH;
use crate::tally::Failure;

#[derive(Clone, Default)]
pub(super) struct Pool(Arc<Mutex<Option<SendRequest<Bytes>>>>);

impl Pool {
    pub(super) async fn post(&self, shared: &Shared, order: &str) -> Result<Answer, Failure> {
        let response = loop {
            match self.send(shared, order).await?.await {
                Err(error) if was_refused(&error) => shared.tally.lock().unwrap().sent_again += 1,
                response => break response.map_err(Failure::exchange)?,
            }
        };
        let (head, mut stream) = response.into_parts();
        let mut body = Vec::new();
        while let Some(chunk) = stream.data().await {
            let chunk = chunk.map_err(Failure::exchange)?;
            body.extend_from_slice(&chunk);
            // This only fails on a connection that has ended, whose window no longer matters.
            let _ = stream.flow_control().release_capacity(chunk.len());
        }
        Ok((head.status.as_u16(), body))
    }

    async fn send(&self, shared: &Shared, order: &str) -> Result<ResponseFuture, Failure> {
        let mut pooled = self.0.lock().await;
        // A connection that has seen GOAWAY or a close opens no stream, so nothing was sent.
        if let Some(connection) = pooled.take()
            && let Ok((connection, response)) = open_stream(connection, order).await
        {
            *pooled = Some(connection);
            return Ok(response);
        }
        let (connection, driver) = h2::client::handshake(shared.connect().await?)
            .await
            .map_err(Failure::connect)?;
        tokio::spawn(driver);
        let (connection, response) = open_stream(connection, order)
            .await
            .map_err(Failure::connect)?;
        *pooled = Some(connection);
        Ok(response)
    }
}

async fn open_stream(
    connection: SendRequest<Bytes>,
    order: &str,
) -> Result<(SendRequest<Bytes>, ResponseFuture), h2::Error> {
    let mut connection = connection.ready().await?;
    let request = Request::post(format!("http://localhost{PATH}"))
        .body(())
        .unwrap();
    let (response, mut body) = connection.send_request(request, false)?;
    // If the stream has ended already, its response says how.
    let _ = body.send_data(order.to_owned().into(), true);
    Ok((connection, response))
}

/// h2 gives the peer's GOAWAY as the error of just those streams that lie past its last stream id.
fn was_refused(error: &h2::Error) -> bool {
    error.is_remote()
        && match error.reason() {
            Some(Reason::NO_ERROR) => error.is_go_away(),
            reason => reason == Some(Reason::REFUSED_STREAM),
        }
}
