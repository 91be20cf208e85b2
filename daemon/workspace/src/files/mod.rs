//! Reading, writing and editing files. An edit leaves every byte that it does not name as it was, and a
//! failed one leaves the whole file.

mod commit;
mod cut_lines;
mod draft;
mod edit;
mod error;
mod hunks;
mod nearest;
mod patch_format;
mod read;
mod replace;
pub(crate) mod text;

pub use commit::commit_all;
pub use draft::{Draft, Proposal};
pub use edit::Edit;
pub use error::FileError;
pub use patch_format::{FilePatch, Hunk, PatchOperation, parse_patch};
pub use read::{Excerpt, LineRange};
pub use text::{Filter, MAX_TEXT_BYTES, Version};
