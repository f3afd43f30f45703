//! A pool of one keep-alive connection. It honours `Connection: close`, notices a close that has
//! already arrived, and knows nothing more.

use std::time::Duration;

use axum::http::Request;
use operability_tests::http::Client;

use super::{Answer, Shared};
use crate::service::PATH;
use crate::tally::Failure;

/// On a network, a close and a request can cross for one round trip. Loopback has almost none, so
/// this much passes between choosing a connection and the request's arrival.
const ROUND_TRIP: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(super) struct Pool(Option<Client>);

impl Pool {
    pub(super) async fn post(&mut self, shared: &Shared, order: &str) -> Result<Answer, Failure> {
        let mut connection = match self.0.take() {
            Some(open) if !open.is_closed() => open,
            _ => Client::over(shared.connect().await?)
                .await
                .map_err(Failure::connect)?,
        };
        tokio::time::sleep(ROUND_TRIP).await;
        let request = Request::post(PATH).body(order.to_owned()).unwrap();
        let reply = connection.send(request).await.map_err(Failure::exchange)?;
        if reply.header("connection") != Some("close") {
            self.0 = Some(connection);
        }
        Ok((reply.status, reply.body))
    }
}
