//! What both ends agree on: the socket's name, and that each sends one line.

use std::io;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;

pub(super) const ROOT: u32 = 0;

/// The service's reply.
#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) succeeded: bool,
    /// What happened, and then the checks that fail readiness. Or else a dump.
    pub(super) lines: Vec<String>,
}

impl Answer {
    /// The longest dump fits, even if JSON escapes all of it.
    pub(super) const LIMIT: usize = 4 << 20;

    pub(super) fn refusal(cause: impl Into<String>) -> Self {
        Self {
            succeeded: false,
            lines: vec![cause.into()],
        }
    }
}

/// The zero byte makes the name abstract. `ss -xl` shows it as `@operability/0.0.0.0:8080`.
pub(super) fn socket_name(port: SocketAddr) -> String {
    // This leaves out an IPv6 scope, which the command doesn't know.
    format!("\0operability/{}", SocketAddr::new(port.ip(), port.port()))
}

pub(super) fn line_of(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// Stops one byte past `limit`, so that the caller can tell that the line is too long.
pub(super) async fn read_line(stream: &mut UnixStream, limit: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    let mut reader = BufReader::new(stream.take(limit as u64 + 1));
    reader.read_until(b'\n', &mut line).await?;
    Ok(line)
}
