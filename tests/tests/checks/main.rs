//! The check engine, through the public API.

mod faults;
mod harness;
mod history;
mod isolation;
mod lag;
mod logging;
mod pace;
mod removal;
mod secrets;
mod table;
mod variables;
mod wiring;
