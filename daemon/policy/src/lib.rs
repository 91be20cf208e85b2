//! Command risk, profiles and secret masking, with no I/O.

mod settings;

pub use settings::{Autonomy, Decision, Level, Mode, Profile};
