//! The daemon: RPC, session actors, journal, index and recovery.
