//! Knows which files are only valid together, as a database is with its log. One of them from another moment can
//! corrupt the rest, so a restore changes all of a family or none of it.

mod directories;
mod families;
mod names;

pub(super) use self::directories::Databases;
pub(super) use self::families::Families;
pub(super) use self::names::{Bond, family, is_database, main_file};

/// Every SQLite database begins with these bytes, whatever its name.
pub(super) const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
