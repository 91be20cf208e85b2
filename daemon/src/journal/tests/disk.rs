//! A disk that fails as real ones do: it loses what was not synced, and a failed sync drops the
//! dirty pages while reads still show them.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use crate::journal::disk::Disk;

#[derive(Clone, Default)]
pub struct FragileDisk(pub Rc<RefCell<Platter>>);

#[derive(Default)]
pub struct Platter {
    /// What a read shows.
    pub cache: Vec<u8>,
    /// What a power cut leaves for certain.
    pub durable: Vec<u8>,
    pub set_aside: Vec<Vec<u8>>,
    pub fault: Fault,
    dirty: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    /// A write stops half way.
    Full,
    FailedSync,
    /// The process dies after its write. It never sees the error, and nothing that it does then counts.
    Dying,
}

impl FragileDisk {
    pub fn holding(bytes: &[u8]) -> Self {
        let platter = Platter { cache: bytes.to_vec(), durable: bytes.to_vec(), ..Platter::default() };
        Self(Rc::new(platter.into()))
    }

    /// Keeps some of the unsynced bytes, from the first on.
    pub fn cut_power(&self, random: &mut fastrand::Rng) {
        let platter = &mut *self.0.borrow_mut();
        if let Some(dirty) = platter.dirty.last() {
            let end = random.usize(dirty.start..=dirty.end).min(platter.cache.len());
            platter.durable.truncate(dirty.start);
            platter.durable.extend_from_slice(&platter.cache[dirty.start.min(end)..end]);
        }
        platter.cache = platter.durable.clone();
        platter.dirty = Vec::new();
    }
}

impl Disk for FragileDisk {
    fn write_at(&mut self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let platter = &mut *self.0.borrow_mut();
        let full = platter.fault == Fault::Full;
        let range = offset as usize..offset as usize + if full { bytes.len() / 2 } else { bytes.len() };
        platter.cache.resize(platter.cache.len().max(range.end), 0);
        platter.cache[range.clone()].copy_from_slice(&bytes[..range.len()]);
        platter.dirty.push(range);
        if full { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn truncate(&mut self, len: u64) -> io::Result<()> {
        let mut platter = self.0.borrow_mut();
        if platter.fault != Fault::Dying {
            platter.cache.truncate(len as usize);
        }
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let platter = &mut *self.0.borrow_mut();
        match platter.fault {
            Fault::Dying => return Err(io::ErrorKind::Other.into()),
            Fault::FailedSync => {
                platter.dirty.clear();
                return Err(io::ErrorKind::Other.into());
            }
            Fault::None | Fault::Full => {}
        }
        let len = platter.cache.len();
        platter.durable.resize(len, 0);
        for range in platter.dirty.drain(..).map(|range| range.start.min(len)..range.end.min(len)) {
            platter.durable[range.clone()].copy_from_slice(&platter.cache[range]);
        }
        Ok(())
    }

    fn set_aside(&mut self, offset: u64) -> io::Result<()> {
        let platter = &mut *self.0.borrow_mut();
        if platter.fault == Fault::Full {
            return Err(io::ErrorKind::StorageFull.into());
        }
        platter.set_aside.push(platter.cache[offset as usize..].to_vec());
        Ok(())
    }
}
