//! The kinds of connection, behind one type.

use std::any::Any;
use std::io;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
#[cfg(unix)]
use tokio::net::UnixStream;
use tokio::runtime::Handle;

use super::policy::limits::KEEP_ALIVE;

pub(crate) trait Io: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Io for T {}

pub(super) enum Stream {
    /// Just accepted, and known to no runtime.
    NewTcp(std::net::TcpStream),
    #[cfg(unix)]
    NewUnix(std::os::unix::net::UnixStream),
    Tcp(TcpStream),
    #[cfg(unix)]
    Unix(UnixStream),
    /// From a listener of the user's.
    Other(Box<dyn Io>),
}

impl Stream {
    /// For what a listener of the user's has accepted, which is often a plain socket after all.
    pub(super) fn from_other(io: impl Io) -> Option<Self> {
        let mut slot = Some(io);
        let any: &mut dyn Any = &mut slot;
        let tcp = any.downcast_mut().and_then(Option::<TcpStream>::take);
        let tcp = tcp.inspect(|stream| tune(&stream.into())).map(Self::Tcp);
        tcp.or_else(|| Some(Self::Other(Box::new(slot?))))
    }

    /// `None` until the stream has been [moved](Self::move_to) to a runtime.
    #[inline]
    pub(super) fn io(&mut self) -> Option<&mut dyn Io> {
        match self {
            Self::NewTcp(_) => None,
            #[cfg(unix)]
            Self::NewUnix(_) => None,
            Self::Tcp(stream) => Some(stream),
            #[cfg(unix)]
            Self::Unix(stream) => Some(stream),
            Self::Other(stream) => Some(&mut **stream),
        }
    }

    /// The socket itself, to ask the kernel what the runtime has not noticed yet.
    #[inline]
    pub(super) fn socket(&self) -> Option<SockRef<'_>> {
        match self {
            Self::NewTcp(stream) => Some(stream.into()),
            #[cfg(unix)]
            Self::NewUnix(stream) => Some(stream.into()),
            Self::Tcp(stream) => Some(stream.into()),
            #[cfg(unix)]
            Self::Unix(stream) => Some(stream.into()),
            Self::Other(_) => None,
        }
    }

    /// Makes `runtime` the one that hears when the stream is ready.
    pub(super) fn move_to(self, runtime: &Handle) -> io::Result<Self> {
        let _context = runtime.enter();
        Ok(match self {
            Self::NewTcp(stream) => Self::Tcp(TcpStream::from_std(stream)?),
            #[cfg(unix)]
            Self::NewUnix(stream) => Self::Unix(UnixStream::from_std(stream)?),
            Self::Tcp(stream) => Self::Tcp(TcpStream::from_std(stream.into_std()?)?),
            #[cfg(unix)]
            Self::Unix(stream) => Self::Unix(UnixStream::from_std(stream.into_std()?)?),
            other @ Self::Other(_) => other,
        })
    }
}

/// Turns on `TCP_NODELAY`, and TCP keep-alive unless the user has.
pub(super) fn tune(socket: &SockRef<'_>) {
    let _ = socket.set_tcp_nodelay(true);
    if !socket.keepalive().unwrap_or(true) {
        let keep_alive = TcpKeepalive::new().with_time(KEEP_ALIVE);
        #[cfg(any(target_os = "linux", target_os = "macos", windows))]
        let keep_alive = keep_alive.with_interval(KEEP_ALIVE);
        let _ = socket.set_tcp_keepalive(&keep_alive);
    }
}
