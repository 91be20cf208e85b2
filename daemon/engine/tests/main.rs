//! The engine through its public face.

mod agent;
mod agent_loop;
mod stored;
