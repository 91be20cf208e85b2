//! End-to-end suites on the real binaries, linked as one test binary.

mod agent_loop;
mod agents;
mod architecture;
mod bad_input;
mod checkpoints;
mod commands;
mod compatibility;
mod crash_points;
mod daemon;
mod exec;
mod file_tools;
mod handover;
mod help;
mod housekeeping;
mod instruments;
mod journal;
mod lease;
mod lineage;
mod main_job;
mod overload;
mod quarantine;
mod run;
mod shell;
mod shutdown;
mod trust;
mod tui;
