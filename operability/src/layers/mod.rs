//! The layers that an application puts on its own routes.

mod body;
mod drain;
mod nesting;
mod recorded;
mod request_metrics;
mod requires;
mod route_names;

pub use drain::DrainLayer;
pub(crate) use drain::{Departure, say_close, upgrades};
pub(crate) use recorded::Recorded;
pub use request_metrics::RequestMetrics;
pub(crate) use request_metrics::{arrive, share_record};
pub use requires::Requires;
pub(crate) use route_names::{RouteNames, expect_route};
