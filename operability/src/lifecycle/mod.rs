//! The phase, the shutdown budget, signals, and the watchdog.

mod budget;
mod drain;
pub(crate) mod patience;
pub(crate) mod signals;
mod stage;
mod variables;
pub(crate) mod watchdog;
mod work;

pub(crate) use budget::Budget;
pub(crate) use stage::{Lifecycle, Observer, Phase, Stage, Trigger};
pub(crate) use variables::Variables;
pub(crate) use work::{Job, Ticket};
