//! The session state machine and turn logic, with no I/O.

pub mod conversation;
