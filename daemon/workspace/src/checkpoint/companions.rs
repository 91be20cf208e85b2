//! Knows which files are only valid together, as a database is with its log. One of them from another moment can
//! corrupt the rest, so a restore changes all of a family or none of it.
//!
//! Families are known by their names, so this also holds for files that no checkpoint has read.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What a program appends to a database's name for a log, a lock table or an index: SQLite, LMDB, DuckDB and others.
const DATABASE_SUFFIXES: [&str; 7] = ["-wal", "-wal2", "-shm", "-journal", "-lock", ".wal", ".journal"];
/// What a program appends to a data file's name for an index of offsets into it.
const INDEX_SUFFIXES: [&str; 6] = [".idx", ".bai", ".crai", ".csi", ".fai", ".tbi"];
/// The extensions of files that share one stem and form one table: shapefiles, dbm, MyISAM, SQL Server and FAISS.
const EXTENSION_SETS: [&[&str]; 5] =
    [&["shp", "shx", "dbf"], &["dir", "pag", "dat"], &["MYD", "MYI"], &["mdf", "ndf", "ldf"], &["faiss", "pkl"]];
/// The extensions of databases that may be written at any moment, whether or not a log lies beside them.
const DATABASE_EXTENSIONS: [&str; 5] = ["db", "db3", "duckdb", "sqlite", "sqlite3"];
/// A directory that has every name of one of these sets is one database, with all that is beneath it: PostgreSQL,
/// MySQL, MongoDB, LMDB, LevelDB or RocksDB, Badger and Chroma.
const DIRECTORY_MARKERS: [&[&str]; 7] = [
    &["PG_VERSION"],
    &["ibdata1"],
    &["WiredTiger"],
    &["data.mdb"],
    &["CURRENT", "LOCK"],
    &["KEYREGISTRY"],
    &["chroma.sqlite3"],
];

/// The name of the file that `name` is the log or index of, if it has such a suffix.
pub(super) fn main_file(name: &OsStr) -> Option<&OsStr> {
    let mut suffixes = DATABASE_SUFFIXES.iter().chain(&INDEX_SUFFIXES);
    let main = suffixes.find_map(|suffix| name.as_bytes().strip_suffix(suffix.as_bytes()))?;
    (!main.is_empty()).then(|| OsStr::from_bytes(main))
}

/// Lists every name that a member of the family of `name` could have in the same directory, `name` included.
pub(super) fn family(name: &OsStr) -> Vec<OsString> {
    let main = Path::new(main_file(name).unwrap_or(name));
    let mut names = vec![main.as_os_str().to_owned()];
    for suffix in DATABASE_SUFFIXES.iter().chain(&INDEX_SUFFIXES) {
        let mut name = main.as_os_str().to_owned();
        name.push(suffix);
        names.push(name);
    }
    if let Some(set) = EXTENSION_SETS.iter().find(|set| has_extension(main, set)) {
        names.extend(set.iter().map(|extension| main.with_extension(extension).into_os_string()));
    }
    names
}

/// Whether a file's name alone shows that it is a database, or a part of one.
pub(super) fn is_database(name: &OsStr) -> bool {
    let has_suffix = DATABASE_SUFFIXES.iter().any(|suffix| name.as_bytes().ends_with(suffix.as_bytes()));
    has_suffix || has_extension(Path::new(name), &DATABASE_EXTENSIONS)
}

/// Whether a directory is one database. `holds` says whether it has an entry of some name.
pub(super) fn is_database_directory(holds: impl Fn(&str) -> bool) -> bool {
    DIRECTORY_MARKERS.iter().any(|markers| markers.iter().all(|marker| holds(marker)))
}

fn has_extension(name: &Path, extensions: &[&str]) -> bool {
    name.extension().and_then(OsStr::to_str).is_some_and(|extension| extensions.contains(&extension))
}
