//! Turns on `grpc.health.v1`.
