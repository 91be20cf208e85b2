//! Grinta's gRPC API, and how to reach it.
