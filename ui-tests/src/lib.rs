//! Tests of the macros as a user's build sees them.
//!
//! `cases/` holds one mistake a file, beside the error that it gives. After changing a message, run
//! the tests with `TRYBUILD=overwrite` and read the difference. `fixtures/` holds programs that must
//! compile, which the tests build as crates of their own.
