//! Who made an instance, which decides what it reads and runs.

use crate::lifecycle::{Budget, Variables};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    #[default]
    Normal,
    /// Made by `operability::serve`. Nobody holds it, so nobody can provide state.
    Private,
    /// Made by `operability::testing`: no variables, no watchdog, and checks run on demand.
    Test,
}

impl Mode {
    pub(super) fn variables(self, budget: Budget) -> Variables {
        match self {
            Self::Normal | Self::Private => {
                Variables::read(budget).fit_to_platform(|name| std::env::var(name).ok())
            }
            Self::Test => Variables::from_pairs(budget, []),
        }
    }
}
