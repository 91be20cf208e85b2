//! End-to-end suites on the real binaries, linked as one test binary.

mod agent_loop;
mod agents;
mod checkpoints;
mod file_tools;
mod instruments;
mod trust;
mod tui;
