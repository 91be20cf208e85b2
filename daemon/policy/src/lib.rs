//! Command risk, profiles and secret masking, with no I/O.
