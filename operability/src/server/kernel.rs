//! Asks the kernel about a socket, without waiting and without the runtime.

#[cfg(unix)]
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use socket2::SockRef;

use super::policy::Input;

/// Which of `events` hold now, with any error or hang-up.
#[cfg(unix)]
fn events(socket: &SockRef<'_>, events: PollFlags) -> Option<PollFlags> {
    let mut asked = [PollFd::new(&**socket, events)];
    poll(&mut asked, Some(&Timespec::default())).ok()?;
    Some(asked[0].revents())
}

/// Whether a client waits in the backlog. A failed `accept` doesn't say: the kernel reports that
/// descriptors have run out even when nobody is waiting.
#[cfg(unix)]
pub(super) fn has_backlog(listener: &SockRef<'_>) -> bool {
    events(listener, PollFlags::IN).is_none_or(|events| !events.is_empty())
}

#[cfg(not(unix))]
pub(super) fn has_backlog(_: &SockRef<'_>) -> bool {
    true
}

/// This sees the client's close behind unread bytes, such as a body or TLS's own goodbye.
#[cfg(target_os = "linux")]
pub(super) fn input(socket: &SockRef<'_>) -> Input {
    match events(socket, PollFlags::IN | PollFlags::RDHUP) {
        Some(events) if events.is_empty() => Input::Nothing,
        Some(PollFlags::IN) | None => Input::Bytes,
        Some(_) => Input::End,
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) fn input(socket: &SockRef<'_>) -> Input {
    match socket.peek(&mut [std::mem::MaybeUninit::uninit()]) {
        Ok(1..) => Input::Bytes,
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Input::Nothing,
        Ok(0) | Err(_) => Input::End,
    }
}

/// Whether a TCP socket has bytes that it has not sent. Only Linux can tell, and only until the
/// socket is shut down.
///
/// From here until [`stop_watching_unsent`], the socket is writable only when it has none.
#[cfg(target_os = "linux")]
pub(super) fn has_unsent(socket: &SockRef<'_>) -> bool {
    socket.set_tcp_notsent_lowat(1).is_ok()
        && events(socket, PollFlags::OUT).is_some_and(|events| events.is_empty())
}

#[cfg(target_os = "linux")]
pub(super) fn stop_watching_unsent(socket: &SockRef<'_>) {
    // Zero stands for the system's default.
    let _ = socket.set_tcp_notsent_lowat(0);
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_unsent(_: &SockRef<'_>) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(super) fn stop_watching_unsent(_: &SockRef<'_>) {}
