//! A response's body that keeps something alive until it has been sent.

use std::fmt::{self, Debug};
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::body::{Body, Frame, SizeHint};
use pin_project_lite::pin_project;

pin_project! {
    pub struct Followed<B> {
        #[pin]
        body: B,
        _held: Box<dyn Send + Sync>,
    }
}

impl<B> Followed<B> {
    pub(super) fn new(body: B, held: impl Send + Sync + 'static) -> Self {
        Self {
            body,
            _held: Box::new(held),
        }
    }
}

impl<B: Body> Body for Followed<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        self.project().body.poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl<B> Debug for Followed<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Followed").finish_non_exhaustive()
    }
}
