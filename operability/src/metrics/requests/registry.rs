//! The record of each request in flight, listed by route.
//!
//! Every label comes from a closed set or from the router, so no client can add a series at will.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, RwLock};
use std::time::{Duration, Instant};

use super::lane::{self, Durations, Labels};
use crate::support::duration::spell_roughly;
use crate::support::sync::{lock, read, write};
use crate::support::text::{counted, one_line};
use crate::watchdog::polls::{Polls, Tag};

/// The methods that have a label of their own, and the label of all others.
const METHODS: [&str; 10] = [
    "GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE", "_OTHER",
];

pub(super) type Lane = lane::Lane<Arc<Record>>;

#[derive(Debug)]
pub(crate) struct Requests {
    /// By route template, which is empty for a request that has none.
    routes: RwLock<BTreeMap<Box<str>, [OnceLock<Arc<Lane>>; METHODS.len()]>>,
    /// The requests that wait for a worker, and so have no route yet.
    queue: Arc<Lane>,
    polls: Polls,
    /// Whether the application has a layer that looks for the record among a request's extensions.
    shares_records: AtomicBool,
}

/// One route and one method, at one moment.
pub(crate) struct Route {
    pub(crate) template: String,
    pub(crate) method: &'static str,
    pub(crate) ended: Vec<(Labels, Durations)>,
    pub(crate) in_flight: usize,
    /// The age of the oldest request in flight, or zero.
    pub(crate) oldest: Duration,
}

impl Requests {
    pub(crate) fn new(polls: Polls) -> Self {
        Self {
            routes: RwLock::default(),
            queue: Arc::new(Lane::new("the queue for a worker".to_owned(), polls)),
            polls,
            shares_records: AtomicBool::new(false),
        }
    }

    pub(crate) fn share_records(&self) {
        self.shares_records.store(true, Relaxed);
    }

    #[inline]
    fn lane(&self, template: &str, method: usize) -> Arc<Lane> {
        let known = read(&self.routes)
            .get(template)
            .and_then(|lanes| lanes[method].get().cloned());
        known.unwrap_or_else(|| self.add_lane(template, method))
    }

    #[cold]
    fn add_lane(&self, template: &str, method: usize) -> Arc<Lane> {
        let name = match (METHODS[method], template) {
            (method, "") => format!("a {method} request with no route template"),
            (method, _) => format!("{method} {}", one_line(template)),
        };
        write(&self.routes).entry(template.into()).or_default()[method]
            .get_or_init(|| Arc::new(Lane::new(name, self.polls)))
            .clone()
    }

    /// Every route's lane, with its template and its method.
    pub(super) fn lanes(&self) -> Vec<(String, &'static str, Arc<Lane>)> {
        let mut all = Vec::new();
        for (template, lanes) in read(&self.routes).iter() {
            for (method, lane) in METHODS.into_iter().zip(lanes) {
                all.extend((lane.get()).map(|lane| (template.to_string(), method, lane.clone())));
            }
        }
        all
    }

    pub(crate) fn snapshot(&self) -> Vec<Route> {
        let route = |(template, method, lane): (_, _, Arc<Lane>)| {
            let tally = lane.tally();
            Route {
                template,
                method,
                ended: tally.ended.clone(),
                in_flight: tally.in_flight.len(),
                oldest: oldest(&tally),
            }
        };
        self.lanes().into_iter().map(route).collect()
    }

    /// How many requests wait for a worker.
    pub(crate) fn waiting(&self) -> usize {
        self.queue.tally().in_flight.len()
    }

    /// Such as "GET /orders/{id} (2 requests, for 9s)", for each route. The oldest comes first.
    pub(crate) fn describe_in_flight(&self) -> Vec<String> {
        let routes = self.lanes().into_iter().map(|(.., lane)| lane);
        let describe = |lane: Arc<Lane>| {
            let tally = lane.tally();
            let (count, age) = (tally.in_flight.len(), oldest(&tally));
            let (requests, time) = (counted(count, "request"), spell_roughly(age));
            (count > 0).then(|| {
                (
                    Reverse(age),
                    format!("{} ({requests}, for {time})", lane.name),
                )
            })
        };
        let mut all: Vec<_> = (routes.chain([self.queue.clone()]).filter_map(describe)).collect();
        all.sort();
        all.into_iter().map(|(_, text)| text).collect()
    }
}

fn oldest(tally: &lane::Tally<Arc<Record>>) -> Duration {
    let arrivals = tally.in_flight.iter().map(|(_, record)| record.arrived);
    arrivals.min().map_or(Duration::ZERO, |time| time.elapsed())
}

/// One request. Lock it before its lane.
#[derive(Debug)]
pub(crate) struct Record {
    pub(super) arrived: Instant,
    /// An index into [`METHODS`].
    method: usize,
    requests: Arc<Requests>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// Its lane, and its place there.
    listed: Option<(Arc<Lane>, usize)>,
    ended: bool,
}

impl Record {
    #[inline]
    pub(super) fn new(requests: Arc<Requests>, method: &str) -> Arc<Self> {
        let known = METHODS.iter().position(|known| *known == method);
        Arc::new(Self {
            arrived: Instant::now(),
            method: known.unwrap_or(METHODS.len() - 1),
            requests,
            state: Mutex::default(),
        })
    }

    #[inline]
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    #[inline]
    pub(crate) fn is_shared(&self) -> bool {
        self.requests.shares_records.load(Relaxed)
    }

    pub(crate) fn wait_for_worker(self: &Arc<Self>) {
        self.list(self.requests.queue.clone());
    }

    /// Lists it under `template`. The result names that route.
    #[inline]
    pub(crate) fn route(self: &Arc<Self>, template: &str) -> Tag {
        let lane = self.requests.lane(template, self.method);
        let tag = lane.tag();
        self.list(lane);
        tag
    }

    #[inline]
    fn list(self: &Arc<Self>, lane: Arc<Lane>) {
        let mut state = self.state();
        if state.ended {
            return;
        }
        if let Some((before, place)) = state.listed.take() {
            before.tally().in_flight.try_remove(place);
        }
        let place = lane.tally().in_flight.insert(self.clone());
        state.listed = Some((lane, place));
    }

    pub(super) fn lane(&self) -> Option<Arc<Lane>> {
        (self.state().listed.as_ref()).map(|(lane, _)| lane.clone())
    }

    #[inline]
    pub(crate) fn tag(&self) -> Option<Tag> {
        (self.state().listed.as_ref()).map(|(lane, _)| lane.tag())
    }

    /// Counts it, and takes it off its list.
    #[inline]
    pub(super) fn end(&self, labels: Labels, took: Duration) {
        let mut state = self.state();
        state.ended = true;
        if let Some((lane, place)) = state.listed.take() {
            let mut tally = lane.tally();
            tally.in_flight.try_remove(place);
            if !Arc::ptr_eq(&lane, &self.requests.queue) {
                return tally.count(labels, took);
            }
        }
        let unrouted = self.requests.lane("", self.method);
        unrouted.tally().count(labels, took);
    }
}
