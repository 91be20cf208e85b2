//! What a file's name says of its family. This also holds for files that no checkpoint has read. Case is ignored.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What a program appends to a database's name for a log, a lock table or an index: SQLite, LMDB, DuckDB and others.
const DATABASE_SUFFIXES: [&str; 7] = ["-wal", "-wal2", "-shm", "-journal", "-lock", ".wal", ".journal"];
/// What a program appends to a data file's name, or to its stem, for an index of offsets into it.
const INDEX_SUFFIXES: [&str; 6] = [".idx", ".bai", ".crai", ".csi", ".fai", ".tbi"];
/// The extensions of files that share one stem and form one table: shapefiles, dbm, MyISAM, SQL Server and FAISS.
const EXTENSION_SETS: [&[&str]; 5] =
    [&["shp", "shx", "dbf", "prj"], &["dir", "pag", "dat"], &["myd", "myi"], &["mdf", "ndf", "ldf"], &["faiss", "pkl"]];
/// The extensions of databases that may be written at any moment, whether or not a log lies beside them.
const DATABASE_EXTENSIONS: [&str; 5] = ["db", "db3", "duckdb", "sqlite", "sqlite3"];

/// How sure it is that two files belong together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bond {
    /// Their names are those of a known format.
    Known,
    /// Their names begin alike, or are those of a known format.
    Likely,
}

/// What the files of one family have in common, within one directory. Names are in lower case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Tie {
    /// The name of the main file of a known format.
    Main(OsString),
    /// A stem with its first extension, as `x.fa` is of `x.fa.amb`.
    Prefix(OsString),
    /// A stem. It ties only data files, or `main.go` would belong with the program `main`.
    Stem(OsString),
    /// The marker of a database that is made of many entries.
    Database(&'static str),
}

/// Lists the ties that the file `name` has with others in its directory.
pub(super) fn ties(name: &OsStr, bond: Bond) -> Vec<Tie> {
    let name = name.to_ascii_lowercase();
    let main = Path::new(main_file(&name).unwrap_or(&name));
    let main = extension_set(main).map_or_else(|| main.to_owned(), |set| main.with_extension(set[0]));
    let mut ties = vec![Tie::Main(main.into())];
    if bond == Bond::Known {
        return ties;
    }

    let bytes = name.as_bytes();
    let first = |length: usize| OsStr::from_bytes(&bytes[..length]).to_owned();
    // The dot that hides a file is part of its stem.
    let dot = (1..bytes.len()).find(|&at| bytes[at] == b'.');
    ties.push(Tie::Stem(first(dot.unwrap_or(bytes.len()))));
    if let Some(dot) = dot {
        let end = (dot + 1..bytes.len()).find(|&at| matches!(bytes[at], b'.' | b'-'));
        ties.push(Tie::Prefix(first(end.unwrap_or(bytes.len()))));
    }
    ties
}

/// The name of the file that `name` is the log or index of, if it has such a suffix.
pub(crate) fn main_file(name: &OsStr) -> Option<&OsStr> {
    DATABASE_SUFFIXES.iter().chain(&INDEX_SUFFIXES).find_map(|suffix| without_suffix(name, suffix))
}

/// Lists every name that a known format gives to the family of `name` in the same directory, `name` included.
pub(crate) fn family(name: &OsStr) -> Vec<OsString> {
    let in_both_cases = |text: &&str| [text.to_string(), text.to_ascii_uppercase()];
    let main = Path::new(main_file(name).unwrap_or(name));
    let mut names = vec![name.to_owned(), main.as_os_str().to_owned()];
    for suffix in DATABASE_SUFFIXES.iter().chain(&INDEX_SUFFIXES).flat_map(in_both_cases) {
        let mut name = main.as_os_str().to_owned();
        name.push(suffix);
        names.push(name);
    }
    let extensions = extension_set(main).unwrap_or_default().iter().flat_map(in_both_cases);
    names.extend(extensions.map(|extension| main.with_extension(extension).into_os_string()));
    names
}

/// Whether a file's name alone shows that it is a database, or a part of one.
pub(crate) fn is_database(name: &OsStr) -> bool {
    let has_suffix = DATABASE_SUFFIXES.iter().any(|suffix| without_suffix(name, suffix).is_some());
    has_suffix || has_extension(Path::new(name), &DATABASE_EXTENSIONS)
}

/// Whether a file's name alone shows that a program keeps data in it.
pub(super) fn is_data(name: &OsStr) -> bool {
    is_database(name) || main_file(name).is_some() || extension_set(Path::new(name)).is_some()
}

fn without_suffix<'a>(name: &'a OsStr, suffix: &str) -> Option<&'a OsStr> {
    let (main, end) = name.as_bytes().split_at(name.len().checked_sub(suffix.len())?);
    (!main.is_empty() && end.eq_ignore_ascii_case(suffix.as_bytes())).then(|| OsStr::from_bytes(main))
}

fn extension_set(name: &Path) -> Option<&'static [&'static str]> {
    EXTENSION_SETS.into_iter().find(|set| has_extension(name, set))
}

fn has_extension(name: &Path, extensions: &[&str]) -> bool {
    name.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
