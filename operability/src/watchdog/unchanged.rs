//! For how long a value has been the same.

use std::time::Duration;

#[derive(Clone, Default)]
pub(super) struct Unchanged<T> {
    value: Option<T>,
    pub(super) time: Duration,
}

impl<T: PartialEq> Unchanged<T> {
    /// `None` is the same as nothing, not even itself.
    pub(super) fn tick(&mut self, value: Option<T>, length: Duration) {
        self.time = if value.is_some() && value == self.value {
            self.time + length
        } else {
            Duration::ZERO
        };
        self.value = value;
    }
}
