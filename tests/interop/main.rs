//! Suites that drive real outside programs. `tests/interop/run` installs them and runs these.

mod agents;
mod https;
mod instruments;
mod llama;
mod sandbox;
