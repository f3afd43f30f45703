//! The macros in crates of a user's own, which cargo builds from `fixtures/`.

mod abort;
mod commit;
mod hygiene;
mod linking;
mod project;
