//! `grintad index`: the short-lived process in which sled runs.
//!
//! sled starts seven threads that never end and wake once a second, and a damaged file can make it
//! abort. The daemon is spared both.

use std::fs::{self, File};
use std::io::{self, BufRead, BufWriter, Write};
use std::path::Path;

/// The size of sled's cache. Each row is read once, and the default of 1 GiB was seen to reach 247 MB.
const CACHE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Task {
    /// Print each row as a line
    Read,
    /// Take lines of an id, a space and its row. An id with no row is removed
    Write,
}

/// Does `task` on the index in the directory `index`, through stdin and stdout.
pub fn run(index: &Path, task: Task) -> anyhow::Result<()> {
    // Not with its parents: a state directory that was deleted must stay so.
    let _ = fs::create_dir(index);
    // A killed daemon's indexer may still be at work, and sled would take its lock for a failure.
    let directory = File::open(index)?;
    directory.lock()?;
    let db = sled::Config::new().path(index).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
    match task {
        Task::Read => {
            let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
            for row in db.iter().values() {
                output.write_all(&row?)?;
                output.write_all(b"\n")?;
            }
            output.flush()?;
        }
        Task::Write => {
            for line in io::stdin().lock().lines() {
                match line?.split_once(' ') {
                    Some((id, "")) => db.remove(id)?,
                    Some((id, row)) => db.insert(id, row)?,
                    None => None,
                };
            }
            db.flush()?;
        }
    }
    Ok(())
}
