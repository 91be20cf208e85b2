//! Reads the lineage journal. Whatever does not validate is reported, never skipped.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Attestation, Journal, KeptExit, Record, RecordName, SCHEMA, WriterId};
use crate::host::{Host, Origin};

/// A longer file counts as damaged. This leaves room for over a million members.
const FILE_BYTES: u64 = 64 * 1024 * 1024;

/// Every file of the lineage journal, sorted by what it is.
#[derive(Default)]
pub(crate) struct Contents {
    pub records: Vec<Record>,
    pub damaged: Vec<Damaged>,
    /// The daemons whose writer markers are there.
    pub markers: Vec<WriterId>,
    /// The daemons whose receipts are there, each with the statuses that its receipt keeps.
    pub receipts: Vec<(WriterId, Vec<KeptExit>)>,
    /// Files that say nothing: drafts, and records that a power cut emptied.
    pub litter: Vec<String>,
    pub sockets: Vec<String>,
}

/// A file that does not validate, and why.
#[derive(Clone, Debug)]
pub(crate) struct Damaged {
    pub file: String,
    pub problem: String,
}

impl Damaged {
    /// Whether this could be a record of `owner`'s. A record whose name says nothing could be anybody's.
    /// A damaged marker or receipt is nobody's: it only fails to vouch for its writer.
    pub fn may_belong_to(&self, owner: &str) -> bool {
        self.file.starts_with("lineage-") && RecordName::parse(&self.file).is_none_or(|name| name.belongs_to(owner))
    }
}

impl Contents {
    /// Whether `writer` left its records complete. A receipt takes the place of the marker just
    /// before the records go, so it counts too.
    pub fn vouches_for(&self, writer: &WriterId) -> bool {
        self.markers.contains(writer) || self.receipts.iter().any(|(id, _)| id == writer)
    }

    fn add(&mut self, file: &str, path: &Path, host: &Host) -> Result<(), String> {
        let rebooted = |boot| host.origin_of(boot) == Origin::EarlierBoot;
        let exits = |writer: &WriterId| match load::<Attestation>(path) {
            Err(_) if host.origin_of(&writer.boot) == Origin::EarlierBoot => Ok(Vec::new()),
            loaded => loaded.map(|attestation| attestation.exits),
        };
        if file.starts_with("lineage-") && file.ends_with(".json") {
            let name = RecordName::parse(file).ok_or("its name is malformed")?;
            match load::<Record>(path) {
                Ok(record) if record.name() == name && record.is_consistent() => {
                    self.records.push(record);
                }
                _ if rebooted(&name.boot) => self.litter.push(file.to_owned()),
                Ok(_) => return Err("it contradicts itself".to_owned()),
                Err(problem) => return Err(problem),
            }
        } else if let Some(writer) = WriterId::parse(file, "writer") {
            exits(&writer)?;
            self.markers.push(writer);
        } else if let Some(writer) = WriterId::parse(file, "receipt") {
            let exits = exits(&writer)?;
            self.receipts.push((writer, exits));
        } else if file.starts_with("draft-") {
            self.litter.push(file.to_owned());
        } else if file.starts_with("keeper-") {
            self.sockets.push(file.to_owned());
        }
        Ok(())
    }
}

impl Journal {
    pub fn read(&self, host: &Host) -> io::Result<Contents> {
        let mut contents = Contents::default();
        let entries = match fs::read_dir(self.directory()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(contents),
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let file = entry.file_name().to_string_lossy().into_owned();
            if let Err(problem) = contents.add(&file, &entry.path(), host) {
                contents.damaged.push(Damaged { file, problem });
            }
        }
        Ok(contents)
    }
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }

    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes));
    read.map_err(|error| error.to_string())?;
    let Versioned { schema } = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
    if schema != SCHEMA {
        return Err(format!("it has schema {schema}, and this version reads {SCHEMA}"));
    }
    serde_json::from_slice(&bytes).map_err(|error| error.to_string())
}
