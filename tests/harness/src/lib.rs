//! Scratch worlds and the scripted model server for Grinta's tests.

pub mod model;
