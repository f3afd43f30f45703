//! Whole programs to copy. Each is in `src/bin`, and says there how to run it.
//!
//! This library is empty. It lets the package depend on itself, to turn its features on in tests.
