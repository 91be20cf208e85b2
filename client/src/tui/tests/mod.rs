//! The pure core from outside: messages in, and effects and screens out.

mod approvals;
mod composing;
mod history;
mod panes;
mod rig;
mod screens;
