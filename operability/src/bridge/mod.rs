//! Joins an instance to other telemetry libraries.
