//! The I/O that hyper, and after an upgrade the application, uses. It tells the connection's state
//! what moves.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};

use super::connection::Connection;
use super::state::{Doing, Event, Purpose, Speaks};
use super::stream::Io;

/// The most bytes of a first head that one read gives. hyper applies its limit on a head only
/// between reads, so one large read would get past it.
const HEAD_READ: usize = 64 << 10;

/// The bytes as they are on the network.
pub(super) struct Wire {
    connection: Arc<Connection>,
    bare: bool,
    /// The connection's first byte, if it has been looked at and not yet read.
    first_byte: Option<u8>,
}

impl Wire {
    pub(super) fn new(connection: Arc<Connection>) -> Self {
        let bare = connection.lock().socket.is_bare();
        Self {
            connection,
            bare,
            first_byte: None,
        }
    }

    /// Waits for the client's first byte, and leaves it to be read.
    pub(super) async fn first_byte(&mut self) -> io::Result<u8> {
        let byte = self.read_u8().await?;
        Ok(*self.first_byte.insert(byte))
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.connection.release();
    }
}

impl AsyncRead for Wire {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(byte) = self.first_byte.take_if(|_| buffer.remaining() > 0) {
            buffer.put_slice(&[byte]);
            return Poll::Ready(Ok(()));
        }
        let inner = &mut *self.connection.lock();
        let before = buffer.filled().len();
        if buffer.remaining() > HEAD_READ && inner.state.latest.is_none() {
            let mut part = ReadBuf::new(buffer.initialize_unfilled_to(HEAD_READ));
            ready!(inner.socket.poll_read(cx, &mut part))?;
            let read = part.filled().len();
            buffer.advance(read);
        } else {
            ready!(inner.socket.poll_read(cx, buffer))?;
        }
        if buffer.filled().len() > before {
            inner.state.apply(Event::Read);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Wire {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let inner = &mut *self.connection.lock();
        let written = ready!(inner.socket.poll_write(cx, slices));
        inner.state.apply(Event::Wrote);
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.bare || self.connection.lock().socket.is_write_vectored()
    }

    #[inline]
    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.bare {
            return Poll::Ready(Ok(()));
        }
        self.connection.lock().socket.poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let inner = &mut *self.connection.lock();
        // The policy does that later. After it, the kernel would not say what it has left to send.
        if self.bare && inner.state.doing != Doing::Upgraded {
            return Poll::Ready(Ok(()));
        }
        inner.socket.poll_shutdown(cx)
    }
}

pub(super) enum Transport {
    Clear(Wire),
    /// TLS around the [`Wire`].
    Secure(Box<dyn Io>),
}

/// The bytes as HTTP has them.
pub(super) struct Plain {
    transport: Transport,
    connection: Arc<Connection>,
    has_written: bool,
}

impl Plain {
    pub(super) fn new(transport: Transport, connection: Arc<Connection>) -> Self {
        Self {
            transport,
            connection,
            has_written: false,
        }
    }

    #[inline]
    fn io(&mut self) -> Pin<&mut dyn Io> {
        Pin::new(match &mut self.transport {
            Transport::Clear(wire) => wire,
            Transport::Secure(stream) => &mut **stream,
        })
    }

    /// A client may shut its side and go on reading, as `nc` does. hyper would drop the answer on
    /// seeing that. For the application it means that the client has gone, and cancels the request.
    #[cold]
    fn hides_the_end(&self) -> bool {
        let state = &mut self.connection.lock().state;
        let hides = (state.speaks, state.latest) == (Speaks::Http1, Some(Purpose::Endpoint))
            && matches!(state.doing, Doing::Busy { .. } | Doing::Sending);
        if hides {
            state.apply(Event::Dismissed);
        }
        hides
    }

    /// Before any request, an HTTP/1 server writes only to refuse one.
    #[cold]
    fn note_first_write(&mut self, slices: &[IoSlice<'_>]) {
        self.has_written = true;
        if slices.iter().find_map(|slice| slice.first()) != Some(&b'H') {
            self.connection.note(Event::Http2Began);
        }
    }
}

impl AsyncRead for Plain {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.io().poll_read(cx, buffer))?;
        if buffer.filled().len() == before {
            if self.hides_the_end() {
                return Poll::Pending;
            }
        } else if matches!(self.transport, Transport::Secure(_)) {
            // These bytes may have come with the handshake.
            self.connection.note(Event::Read);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Plain {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if !self.has_written {
            self.note_first_write(slices);
        }
        self.io().poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        match &self.transport {
            Transport::Clear(wire) => wire.is_write_vectored(),
            Transport::Secure(stream) => stream.is_write_vectored(),
        }
    }

    /// hyper flushes only when it has written all that it had.
    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.io().poll_flush(cx))?;
        self.connection.note(Event::Flushed);
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.io().poll_shutdown(cx)
    }
}
