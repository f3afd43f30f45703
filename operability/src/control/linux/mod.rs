//! The two ends of a control socket.

mod answer;
mod client;
mod dumper;
mod listener;
mod ports;
mod wire;

pub(crate) use client::send;
pub(crate) use listener::listen;
