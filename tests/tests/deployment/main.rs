//! The commands, what real platforms and proxies make of their output, who may read what, and gRPC.

mod access;
mod commands;
mod containers;
#[cfg(target_os = "linux")]
mod dump;
mod fleet;
mod grpc;
mod guard;
mod ingress;
mod kit;
mod probe;
mod start_up;
mod wiring;
#[cfg(target_os = "linux")]
mod withdraw;
