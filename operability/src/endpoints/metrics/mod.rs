//! `/-/metrics`.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::catalog::Offer;
use super::reply::{Answer, Reply};
use crate::health::Board;
use crate::info::Info;
use crate::metrics::Metrics;

pub(super) struct Scrapes;

impl Scrapes {
    pub(super) fn new(_board: Arc<Board>, _info: Arc<Info>, _metrics: Arc<Metrics>) -> Self {
        Self
    }

    pub(super) fn answer(&self, head: &Parts, offer: &'static Offer) -> Answer {
        Reply::negotiated(StatusCode::NOT_IMPLEMENTED, offer, Bytes::new())
            .to(&head.method)
            .into()
    }
}
