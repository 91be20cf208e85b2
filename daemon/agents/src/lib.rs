//! Drivers for third-party agents.
