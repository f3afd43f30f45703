//! A connection's I/O, which the drain can observe and cut even after an upgrade has handed it to
//! the application.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::support::sync::lock;

/// The bytes that have moved so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Traffic {
    transfers: u64,
    /// The client spoke last, so most likely it is part-way through a request or waits for its answer.
    pub(super) unanswered: bool,
    /// Whether the server has written at all.
    pub(super) has_written: bool,
    /// The server has more to write, and the client isn't reading.
    pub(super) backed_up: bool,
}

#[derive(Clone, Copy)]
enum Waiter {
    Reader,
    Writer,
    Owner,
}

struct Shared<Io> {
    /// `None` once dropped or cut.
    io: Option<Io>,
    traffic: Traffic,
    wakers: [Option<Waker>; 3],
}

impl<Io> Shared<Io> {
    fn park(&mut self, waiter: Waiter, cx: &Context<'_>) {
        match &mut self.wakers[waiter as usize] {
            Some(waker) => waker.clone_from(cx.waker()),
            empty => *empty = Some(cx.waker().clone()),
        }
    }

    fn moved(&mut self, bytes: usize, from_client: bool) {
        if bytes > 0 {
            self.traffic.transfers = self.traffic.transfers.wrapping_add(1);
            self.traffic.unanswered = from_client;
            self.traffic.has_written |= !from_client;
        }
    }
}

impl<Io: Unpin> Shared<Io> {
    #[inline]
    fn poll<T>(
        &mut self,
        waiter: Waiter,
        cx: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut Io>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let Some(io) = &mut self.io else {
            return Poll::Ready(Err(io::Error::new(
                io::ErrorKind::ConnectionAborted,
                "cut at the drain timeout",
            )));
        };
        let poll = operation(Pin::new(io), cx);
        if poll.is_pending() {
            self.park(waiter, cx);
        }
        poll
    }
}

/// The end that hyper, and after an upgrade the application, reads and writes.
pub(super) struct Socket<Io>(Control<Io>);

/// The end that the connection's task keeps.
pub(super) struct Control<Io>(Arc<Mutex<Shared<Io>>>);

pub(super) fn split<Io>(io: Io) -> (Socket<Io>, Control<Io>) {
    let shared = Arc::new(Mutex::new(Shared {
        io: Some(io),
        traffic: Traffic::default(),
        wakers: Default::default(),
    }));
    (Socket(Control(shared.clone())), Control(shared))
}

impl<Io> Control<Io> {
    pub(super) fn traffic(&self) -> Traffic {
        lock(&self.0).traffic
    }

    pub(super) fn is_open(&self) -> bool {
        lock(&self.0).io.is_some()
    }

    pub(super) fn poll_closed(&self, cx: &Context<'_>) -> Poll<()> {
        let mut shared = lock(&self.0);
        if shared.io.is_none() {
            return Poll::Ready(());
        }
        shared.park(Waiter::Owner, cx);
        Poll::Pending
    }

    pub(super) fn close(&self) {
        let mut shared = lock(&self.0);
        let (io, wakers) = (shared.io.take(), std::mem::take(&mut shared.wakers));
        drop(shared);
        drop(io);
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}

impl<Io> Drop for Socket<Io> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl<Io: AsyncWrite + Unpin> Socket<Io> {
    #[inline]
    fn write(
        &self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut Io>, &mut Context<'_>) -> Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        let mut shared = lock(&self.0.0);
        let poll = shared.poll(Waiter::Writer, cx, write);
        shared.traffic.backed_up = poll.is_pending();
        if let Poll::Ready(Ok(written)) = poll {
            shared.moved(written, false);
        }
        poll
    }
}

impl<Io: AsyncRead + Unpin> AsyncRead for Socket<Io> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let mut shared = lock(&self.0.0);
        let before = buffer.filled().len();
        let poll = shared.poll(Waiter::Reader, cx, |io, cx| io.poll_read(cx, buffer));
        shared.moved(buffer.filled().len().saturating_sub(before), true);
        poll
    }
}

impl<Io: AsyncWrite + Unpin> AsyncWrite for Socket<Io> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.write(cx, |io, cx| io.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.write(cx, |io, cx| io.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        lock(&self.0.0)
            .io
            .as_ref()
            .is_some_and(Io::is_write_vectored)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.0.0).poll(Waiter::Writer, cx, Io::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        lock(&self.0.0).poll(Waiter::Writer, cx, Io::poll_shutdown)
    }
}
