//! The `operability` commands of a binary.
