//! `/-/live`, `/-/ready` and `/-/status`, answered from bytes that are rendered once for each change.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::StatusCode;
use jiff::Timestamp;

use crate::health::{Board, Report, Status, View};
use crate::info::Info;
use crate::pages::catalog::Format;
use crate::pages::{Checks, Document};
use crate::support::clock;
use crate::support::sync::lock;

/// The most entries of a document that is rendered by the thread that got the request.
const SMALL: usize = 100;

pub(super) type Rendered = (StatusCode, Bytes);

/// One of the documents.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Wanted {
    pub(super) view: View,
    pub(super) format: Format,
}

/// The view's version and, since a page says how long things have been so, a page's second.
type Stamp = (u64, i64);

/// It is locked only to read or replace a document, never while one is rendered.
type Cell = Mutex<Option<(Stamp, Rendered)>>;

/// The first request after a change renders. Rendering on the change itself would take time that
/// grows with the square of the number of checks.
pub(super) struct Health {
    pub(super) board: Arc<Board>,
    info: Arc<Info>,
    /// By whether the checks are withheld, then by view and format.
    cells: [[[Cell; Format::COUNT]; 3]; 2],
    /// Whether each view was large the last time, since even counting its entries takes a copy.
    large: [AtomicBool; 3],
}

impl Health {
    pub(super) fn new(board: Arc<Board>, info: Arc<Info>) -> Self {
        Self {
            board,
            info,
            cells: Default::default(),
            large: Default::default(),
        }
    }

    /// The verdict alone, for a client that may see no more.
    #[inline]
    pub(super) fn verdict(&self, wanted: Wanted) -> Rendered {
        self.cached(wanted, true).unwrap_or_else(|stamp| {
            self.store(wanted, true, stamp, self.board.verdict(wanted.view))
        })
    }

    /// The whole document, unless rendering it here would hold up the probes.
    #[inline]
    pub(super) fn at_once(&self, wanted: Wanted) -> Option<Rendered> {
        self.cached(wanted, false)
            .map_or_else(|stamp| self.render_if_small(wanted, stamp), Some)
    }

    fn render_if_small(&self, wanted: Wanted, stamp: Stamp) -> Option<Rendered> {
        let must_wait = || self.large[wanted.view as usize].load(Relaxed) && !clock::is_paused();
        if must_wait() {
            return None;
        }
        let report = self.report(wanted.view);
        (!must_wait()).then(|| self.store(wanted, false, stamp, report))
    }

    /// The whole document, however long that takes.
    pub(super) fn whole(&self, wanted: Wanted) -> Rendered {
        self.cached(wanted, false)
            .unwrap_or_else(|stamp| self.store(wanted, false, stamp, self.report(wanted.view)))
    }

    fn report(&self, view: View) -> Report {
        let report = self.board.report(view);
        let entries: usize = report.checks.iter().map(|check| check.entries.len()).sum();
        self.large[view as usize].store(entries > SMALL, Relaxed);
        report
    }

    #[inline]
    fn cell(&self, wanted: Wanted, withheld: bool) -> &Cell {
        &self.cells[usize::from(withheld)][wanted.view as usize][wanted.format as usize]
    }

    /// If there is no current document, the error is the stamp for a new one.
    #[inline]
    fn cached(&self, wanted: Wanted, withheld: bool) -> Result<Rendered, Stamp> {
        let second = if matches!(wanted.format, Format::Html | Format::Markdown) {
            Timestamp::now().as_second()
        } else {
            0
        };
        let now = (self.board.version(wanted.view), second);
        match &*lock(self.cell(wanted, withheld)) {
            Some((stamp, rendered)) if *stamp == now => Ok(rendered.clone()),
            _ => Err(now),
        }
    }

    fn store(&self, wanted: Wanted, withheld: bool, stamp: Stamp, report: Report) -> Rendered {
        let Wanted { view, format } = wanted;
        let status = code(view, report.status);
        let checks = Checks {
            view,
            report,
            withheld,
        };
        let body = checks.render(format, (!withheld).then_some(&self.info));
        let _old = lock(self.cell(wanted, withheld)).replace((stamp, (status, body.clone())));
        (status, body)
    }
}

/// `/-/status` is for reading, and a monitor that got a 503 from it would drop the body.
fn code(view: View, status: Status) -> StatusCode {
    match (view, status) {
        (View::Live | View::Ready, Status::Fail) => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::OK,
    }
}
