//! Provides scratch worlds and the scripted model server for Grinta's tests.
//!
//! A test of the root package makes its world with [`world!`], which fills in the paths of the two binaries.
//!
//! ```no_run
//! use grinta_harness::World;
//! use grinta_harness::model::Reply;
//!
//! let world = World::new("target/debug/grinta", "target/debug/grintad");
//! let model = world.script([Reply::shell("echo $$ >pid; exec sleep 300"), Reply::text("done")]);
//! let daemon = world.serve();
//! let session = world.start(["a task"]);
//! let job = world.wait_for_pid("pid");
//! daemon.kill();
//! world.serve();
//! session.wait().exits(0).stdout_has("done");
//! assert!(!job.is_alive());
//! ```

#![warn(missing_docs)]

mod agent;
pub mod browser;
mod image;
mod installed;
mod invocation;
pub mod model;
mod offline;
mod puppet;
pub mod releases;
mod session;
mod table;
mod terminal;
mod wait;
mod world;

pub use rustix::process::Signal;
pub use {rustix, vt100};

pub use agent::Agent;
pub use image::Image;
pub use installed::installed;
pub use invocation::{Invocation, Output, Running};
pub use offline::again_offline;
pub use puppet::{Called, Puppet};
pub use session::{Session, assert_gapless, most_at_work};
pub use table::Process;
pub use terminal::Terminal;
pub use wait::{DEADLINE, wait_for, wait_until};
pub use world::World;
