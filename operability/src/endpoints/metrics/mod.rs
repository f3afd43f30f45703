//! `/-/metrics`.

mod built_in;
mod gzip;
mod otlp;
mod page;
mod rounds;
mod text;
mod unsent;

use std::sync::Arc;
use std::time::SystemTime;

use axum::body::Bytes;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH, VARY};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};

use super::catalog::{Format, Offer};
use super::document::Document;
use super::reply::{Answer, Reply, unavailable};
use crate::health::{Board, View};
use crate::info::{Attributes, Info};
use crate::metrics::Metrics;
use crate::metrics::model::{Family, Group};
use rounds::{Rounds, Variant};

pub(super) struct Scrapes(Arc<Rounds>);

impl Scrapes {
    pub(super) fn new(board: Arc<Board>, info: Arc<Info>, metrics: Arc<Metrics>) -> Self {
        Self(Arc::new(Rounds::new(Subject {
            board,
            info,
            metrics,
        })))
    }

    pub(super) fn answer(&self, head: &Parts, offer: &'static Offer) -> Answer {
        let (rounds, method) = (self.0.clone(), head.method.clone());
        let variant = Variant {
            format: offer.format,
            gzip: gzip::is_wanted(&head.headers),
        };
        Answer::Later(Box::pin(async move {
            let Some(body) = rounds.next(variant).await else {
                return unavailable("the metrics could not be gathered", 1);
            };
            rounds.subject.metrics.problems.log();

            let mut response = Reply::negotiated(StatusCode::OK, offer, Bytes::new()).to(&method);
            let headers = response.headers_mut();
            headers.insert(VARY, HeaderValue::from_static("Accept, Accept-Encoding"));
            headers.insert(CONTENT_LENGTH, body.length.into());
            if variant.gzip {
                headers.insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            }
            if method != Method::HEAD {
                *response.body_mut() = body.stream();
            }
            response
        }))
    }
}

/// What a scrape reads.
struct Subject {
    board: Arc<Board>,
    info: Arc<Info>,
    metrics: Arc<Metrics>,
}

impl Subject {
    fn gather(&self) -> Snapshot {
        let resource = self.info.attributes();
        let groups = self.metrics.gather(vec![
            built_in::service(&resource, &self.board.report(View::Status)),
            built_in::requests(&self.metrics.requests),
        ]);
        Snapshot {
            groups,
            resource,
            started: self.metrics.started,
            time: SystemTime::now(),
        }
    }

    fn write(&self, snapshot: &Snapshot, format: Format) -> Bytes {
        match format {
            Format::Prometheus => text::write(snapshot, text::Dialect::Prometheus).into(),
            Format::OpenMetrics => text::write(snapshot, text::Dialect::OpenMetrics).into(),
            _ => page::Page::new(snapshot, format).render(format, Some(&self.info)),
        }
    }
}

/// Every metric at one moment.
struct Snapshot {
    groups: Vec<Group>,
    resource: Arc<Attributes>,
    started: SystemTime,
    time: SystemTime,
}

impl Snapshot {
    fn families(&self) -> impl Iterator<Item = &Family> {
        self.groups.iter().flat_map(|group| &group.families)
    }
}
