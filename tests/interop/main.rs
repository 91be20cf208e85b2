//! Suites that drive real outside programs. `tests/interop/run` installs them and runs these.

mod agents;
mod full_disk;
mod containers;
mod git;
mod grpc;
mod handover;
mod https;
mod installs;
mod instruments;
mod llama;
mod sandbox;
mod worktree;
