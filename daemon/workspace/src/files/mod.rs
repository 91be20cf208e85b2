//! Reading, writing and editing single files. An edit leaves every byte that it does not name as it was, and a
//! failed one leaves the whole file.

mod draft;
mod edit;
mod error;
mod nearest;
mod read;
mod replace;
pub(crate) mod text;

pub use draft::{Draft, Proposal};
pub use edit::Edit;
pub use error::FileError;
pub use read::LineRange;
pub use text::{Filter, MAX_TEXT_BYTES};
