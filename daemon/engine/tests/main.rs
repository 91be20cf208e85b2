//! The engine through its public face.

mod agent_loop;
