//! The durations of the application's requests.
//!
//! Every label comes from a closed set or from the router, so no client can add a series at will.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::sync::{Mutex, RwLock};
use std::time::Duration;

use crate::support::sync::{lock, read, write};

/// The upper bounds of the buckets in seconds, from OpenTelemetry's conventions for HTTP.
pub(crate) const BOUNDS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];

/// The labels of a series, but for its route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Labels {
    /// `None` for a request that was dropped before it had a response.
    pub(crate) status: Option<NonZeroU16>,
    pub(crate) https: bool,
    pub(crate) method: &'static str,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Durations {
    /// Not cumulative. The last bucket has no upper bound.
    pub(crate) counts: [u64; BOUNDS.len() + 1],
    pub(crate) sum: f64,
}

type Route = Mutex<Vec<(Labels, Durations)>>;

/// By route template, which is empty for a request that has none.
#[derive(Debug, Default)]
pub(crate) struct Requests(RwLock<BTreeMap<Box<str>, Route>>);

impl Requests {
    pub(crate) fn record(&self, route: &str, labels: Labels, duration: Duration) {
        if let Some(route) = read(&self.0).get(route) {
            return add(route, labels, duration);
        }
        add(
            write(&self.0).entry(route.into()).or_default(),
            labels,
            duration,
        );
    }

    /// Each series with its route.
    pub(crate) fn snapshot(&self) -> Vec<(String, Labels, Durations)> {
        let mut all = Vec::new();
        for (route, series) in read(&self.0).iter() {
            all.extend(
                lock(series)
                    .iter()
                    .map(|(labels, durations)| (route.to_string(), *labels, durations.clone())),
            );
        }
        all
    }
}

#[inline]
fn add(route: &Route, labels: Labels, duration: Duration) {
    let seconds = duration.as_secs_f64();
    let mut series = lock(route);
    let index = series
        .iter()
        .position(|(known, _)| *known == labels)
        .unwrap_or_else(|| {
            series.push((labels, Durations::default()));
            series.len() - 1
        });
    let durations = &mut series[index].1;
    durations.counts[BOUNDS
        .iter()
        .position(|bound| seconds <= *bound)
        .unwrap_or(BOUNDS.len())] += 1;
    durations.sum += seconds;
}
