//! The handle that goes with a request, and counts it once, when it is dropped.

use std::fmt::Display;
use std::num::NonZeroU16;
use std::ops::Deref;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::lane::{Fault, Labels};
use super::registry::{Record, Requests};
use crate::support::events::warning;
use crate::support::mask::mask_and_cut;
use crate::support::text::one_line;
use crate::watchdog::polls::Tag;

/// The least time between two warnings of one route's bodies.
const COMPLAIN_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(crate) struct InFlight {
    record: Arc<Record>,
    labels: Labels,
    /// The time until the head of its response.
    took: Option<Duration>,
}

impl Deref for InFlight {
    type Target = Arc<Record>;

    #[inline]
    fn deref(&self) -> &Arc<Record> {
        &self.record
    }
}

impl InFlight {
    /// For a request whose head has just arrived.
    #[inline]
    pub(crate) fn new(requests: Arc<Requests>, method: &str, https: bool) -> Self {
        Self {
            record: Record::new(requests, method),
            labels: Labels {
                status: None,
                fault: None,
                https,
            },
            took: None,
        }
    }

    /// The poll in which it finds its route. Until then its work is named `outside`.
    #[inline]
    pub(crate) fn first_poll<T>(
        &mut self,
        outside: Tag,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&Self, &mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let _entered = outside.enter();
        poll(self, cx)
    }

    /// Any later poll of its handler.
    #[inline]
    pub(crate) fn poll<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: impl FnOnce(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let _entered = self.tag().map(Tag::enter);
        poll(cx)
    }

    /// Notes the head of its response, and says how long that took.
    #[inline]
    pub(crate) fn answer(&mut self, status: u16) -> Duration {
        self.labels.status = NonZeroU16::new(status);
        *self.took.insert(self.record.arrived.elapsed())
    }

    /// The first fault stands.
    pub(crate) fn fail(&mut self, fault: Fault) {
        self.labels.fault.get_or_insert(fault);
    }

    #[cold]
    pub(crate) fn fail_body(&mut self, error: &dyn Display) {
        self.fail(Fault::Body);
        let Some(lane) = self.record.lane() else {
            return;
        };
        let complained = &mut lane.tally().complained;
        if complained.is_none_or(|time| time.elapsed() >= COMPLAIN_EVERY) {
            *complained = Some(Instant::now());
            let cause = one_line(&mask_and_cut(&error.to_string()));
            warning!("the response to {} failed part-way: {cause}", lane.name);
        }
    }
}

impl Drop for InFlight {
    #[inline]
    fn drop(&mut self) {
        // Leaving out the clients that gave up would hide the slowest requests.
        if self.took.is_none() {
            self.fail(Fault::Aborted);
        }
        if self.labels.fault == Some(Fault::Aborted) {
            self.labels.status = None;
        }
        let took = self.took.unwrap_or_else(|| self.record.arrived.elapsed());
        self.record.end(self.labels, took);
    }
}
