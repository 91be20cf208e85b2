//! The bytes of a pack and of its index.
//!
//! A pack is [`PACK_MAGIC`], the workspace's path and a NUL, then records. A record is a [`Header`]
//! and one zstd frame. An index is [`INDEX_MAGIC`], then a header and an offset for each record.

use std::cell::RefCell;
use std::hash::Hasher;
use std::io;

use serde::{Deserialize, Serialize};

/// The first line of a pack. Its version covers the encoding of trees, manifests and ledger entries too.
pub(super) const PACK_MAGIC: &[u8] = b"grinta pack 2\n";
/// The first line of a pack of version 1. Version 2 only adds variants to the stored enums, so it reads the same.
pub(super) const PACK_MAGIC_1: &[u8] = b"grinta pack 1\n";
pub(super) const INDEX_MAGIC: &[u8] = b"grinta index 1\n";
/// The size of an encoded [`Header`]: a key, a kind and a length.
pub(super) const HEADER_BYTES: usize = 37;
/// The size of an entry of the index: a header, an offset and a checksum.
pub(super) const SLOT_BYTES: usize = HEADER_BYTES + 12;
/// No object is larger, so a record that says otherwise is damaged.
pub(super) const MAX_OBJECT_BYTES: usize = 512 << 20;
/// The fastest ordinary level of compression is used, since a checkpoint delays the agent's next step.
const ZSTD_LEVEL: i32 = 1;

/// Names an object by its kind and content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub [u8; 32]);

/// What an object holds. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A piece of a file's content.
    Chunk = 1,
    /// The keys of a large file's chunks, in order.
    ChunkList = 2,
    /// The entries of a directory, or of one bucket of a large directory.
    Tree = 3,
    Manifest = 4,
    LedgerEntry = 5,
    /// The keys of a large directory's buckets.
    Buckets = 6,
}

impl Key {
    pub fn of(kind: Kind, content: &[u8]) -> Self {
        Self(*blake3::keyed_hash(&[kind as u8; 32], content).as_bytes())
    }
}

/// Places a [`Key`] in a table by its first bytes, since it is a hash already. A walk looks one up for every file.
#[derive(Default)]
pub(super) struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= bytes.first_chunk().map_or(0, |first| u64::from_le_bytes(*first));
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// The start of a record, which names the zstd frame that follows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub key: Key,
    pub kind: Kind,
    pub frame_bytes: u32,
}

/// A record's header, and the offset in the pack at which the record starts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub header: Header,
    pub offset: u64,
}

impl Header {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.key.0);
        out.push(self.kind as u8);
        out.extend(self.frame_bytes.to_le_bytes());
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk()?;
        let (code, rest) = rest.split_first()?;
        let kinds = [Kind::Chunk, Kind::ChunkList, Kind::Tree, Kind::Manifest, Kind::LedgerEntry, Kind::Buckets];
        let kind = kinds.into_iter().find(|&kind| kind as u8 == *code)?;
        let frame_bytes = u32::from_le_bytes(*rest.first_chunk()?);
        (frame_bytes as usize <= MAX_OBJECT_BYTES).then_some(Self { key: Key(*key), kind, frame_bytes })
    }

    /// Decompresses `frame`. Returns `None` unless the content is what this header names.
    pub fn unpack(&self, frame: &[u8]) -> Option<Vec<u8>> {
        let size = zstd::zstd_safe::get_frame_content_size(frame).ok()??;
        let content = zstd::bulk::decompress(frame, MAX_OBJECT_BYTES.min(size as usize)).ok()?;
        (Key::of(self.kind, &content) == self.key).then_some(content)
    }
}

impl Slot {
    pub fn frame_offset(&self) -> u64 {
        self.offset.saturating_add(HEADER_BYTES as u64)
    }

    /// The size of the record, with its header.
    pub fn bytes(&self) -> u64 {
        self.end() - self.offset
    }

    pub fn end(&self) -> u64 {
        self.frame_offset().saturating_add(self.header.frame_bytes.into())
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        self.header.encode(out);
        out.extend(self.offset.to_le_bytes());
        out.extend(crc32fast::hash(&out[start..]).to_le_bytes());
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let slot = Self { header: Header::decode(body)?, offset: u64::from_le_bytes(*body.last_chunk()?) };
        (crc32fast::hash(body).to_le_bytes() == *checksum).then_some(slot)
    }
}

pub(super) fn compress(content: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        // Setting up a compressor costs more than compressing a source file.
        static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) };
    }
    if content.len() > MAX_OBJECT_BYTES / 2 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    COMPRESSOR.with_borrow_mut(|compressor| match compressor {
        Some(compressor) => compressor.compress(content),
        None => compressor.insert(zstd::bulk::Compressor::new(ZSTD_LEVEL)?).compress(content),
    })
}
