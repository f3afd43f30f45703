//! What `main` returned, whatever its type.
//!
//! Only the macro's code knows that type. It calls a method on one of these wrappers, and Rust
//! falls back through `Deref` to [`Other`] if the method's bounds don't hold.

use std::any::Any;
use std::fmt::Debug;
use std::ops::Deref;
use std::process::{ExitCode, Termination};

use crate::health::Outcome;

/// Does what Rust does with the result of `main`, and returns the exit code unless it is 0.
pub(super) type Terminate<T> = fn(T) -> Option<u8>;

/// A reference to what `main` returned.
#[derive(Debug)]
pub struct Output<T>(pub T);

#[derive(Debug)]
pub struct Other;

impl<T: 'static, E: Debug> Output<&Result<T, E>> {
    /// `explained` is the error with its sources, if it is the kind that has them.
    #[must_use]
    pub fn failure(&self, explained: Option<Vec<Outcome>>) -> Option<String> {
        match self.0 {
            Ok(value) => Output((value as &dyn Any).downcast_ref::<ExitCode>()?).failure(None),
            Err(error) => {
                let outcome = explained.and_then(|outcomes| outcomes.into_iter().next());
                let text = outcome.as_ref().and_then(Outcome::output);
                let text = text.map_or_else(|| format!("{error:?}"), str::to_owned);
                Some(format!("an error: {text}"))
            }
        }
    }
}

impl Output<&ExitCode> {
    /// The code, unless it is 0.
    #[must_use]
    pub fn failure(&self, _: Option<Vec<Outcome>>) -> Option<String> {
        failing(*self.0).map(|code| format!("the exit code {code}"))
    }
}

impl<T: Termination> Output<&T> {
    /// It takes no `T` itself, since for `!` that call would be unreachable code in the user's crate.
    #[allow(
        clippy::unused_self,
        reason = "only a method falls back through `Deref`"
    )]
    #[must_use]
    pub fn terminate(&self) -> Terminate<T> {
        |output| failing(output.report())
    }
}

#[allow(clippy::unused_self, reason = "only a method is found through `Deref`")]
impl Other {
    #[must_use]
    pub fn failure(&self, _: Option<Vec<Outcome>>) -> Option<String> {
        None
    }

    #[must_use]
    pub fn terminate<T>(&self) -> Terminate<T> {
        |_| None
    }
}

impl<T> Deref for Output<T> {
    type Target = Other;

    fn deref(&self) -> &Other {
        &Other
    }
}

/// An `ExitCode` doesn't tell its number.
fn failing(code: ExitCode) -> Option<u8> {
    (1..=u8::MAX).find(|number| ExitCode::from(*number) == code)
}
