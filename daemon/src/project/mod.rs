//! What a project has set up for coding agents: instructions, MCP servers, Claude Code's rules and a Python environment.
//!
//! Invariant: whatever is found and not used goes into an [`Inventory`], with the reason. Everything here blocks.

mod claude;
#[cfg(test)]
mod fuzz;
mod instructions;
mod inventory;
mod mcp_file;
mod python;
mod repository;
mod text;

pub use self::claude::ClaudeSettings;
pub use self::instructions::{InstructionReader, Instructions};
pub use self::inventory::{Inventory, count};
pub use self::mcp_file::{MCP_FILE, McpFile};
pub use self::python::VirtualEnvironment;
pub use self::repository::{directories, main_checkout_of, relative_name, repository_of, way_up};
pub use self::text::read_text;
