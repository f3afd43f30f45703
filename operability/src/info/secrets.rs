//! The attributes that no endpoint shows.

use crate::support::mask::names_a_secret;

/// A command line or an environment often has a password in it.
const PREFIXES: [&str; 5] = [
    "process.command",
    "process.executable.path",
    "process.title",
    "process.environment_variable",
    "container.command",
];

pub(super) fn can_hold_one(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    PREFIXES.iter().any(|prefix| key.starts_with(prefix)) || names_a_secret(&key)
}
