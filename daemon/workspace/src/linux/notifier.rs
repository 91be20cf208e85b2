//! One inotify instance, within the share of the user's allowance that this process may take.
//!
//! The kernel queues an event before the call that caused it returns. So reading the queue to its
//! end is a barrier, and no thread has to wait on it in between.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::directory::Directory;

/// The process takes at most one in this many of the user's inotify instances. The rest are for editors and build
/// tools, and further workspaces are walked.
const INSTANCE_SHARE: usize = 8;
/// The process takes at most one in this many of the user's inotify watches.
const WATCH_SHARE: usize = 4;
/// After this many events in one drain, a walk is cheaper than reading on.
const MAX_EVENTS: usize = 100_000;
const BUFFER_BYTES: usize = 8 << 10;
/// The flag `FS_CASEFOLD_FL`. In such a directory, an event may spell a name otherwise than the listing does.
const IGNORES_CASE: u32 = 0x4000_0000;

/// The events that can mean that an entry of a watched directory has changed.
const CHANGES: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    // Writes through a memory mapping have no event of their own. This one comes when it is unmapped.
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF)
    .union(WatchFlags::EXCL_UNLINK);

/// How many inotify instances this process holds.
static INSTANCES: AtomicUsize = AtomicUsize::new(0);
/// How many inotify watches this process holds.
static WATCHES: AtomicUsize = AtomicUsize::new(0);

/// Names one watched directory within its [`Notifier`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WatchId(i32);

/// An inotify instance whose watches count against this process's share.
pub(crate) struct Notifier {
    /// The inotify descriptor. It is `None` only while the notifier is being dropped.
    instance: Option<OwnedFd>,
    /// How many of [`WATCHES`] belong to this instance.
    watches: AtomicUsize,
    max_watches: usize,
}

/// Reads the user's limit on inotify `instances` or `watches`: the lower of the machine's and this user namespace's.
fn allowance(of: &str) -> Option<usize> {
    let files = [format!("/proc/sys/fs/inotify/max_user_{of}"), format!("/proc/sys/user/max_inotify_{of}")];
    files.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// Adds one to `used`, unless it has reached `most`.
fn reserve(used: &AtomicUsize, most: usize) -> Option<usize> {
    used.fetch_update(Relaxed, Relaxed, |used| (used < most).then_some(used + 1)).ok()
}

impl Notifier {
    /// Opens an instance. Returns `None` if the process has used up its share, or the kernel refuses.
    pub fn open() -> Option<Self> {
        let max_watches = allowance("watches")? / WATCH_SHARE;
        reserve(&INSTANCES, allowance("instances")? / INSTANCE_SHARE)?;
        let Ok(instance) = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK) else {
            INSTANCES.fetch_sub(1, Relaxed);
            return None;
        };
        Some(Self { instance: Some(instance), watches: AtomicUsize::new(0), max_watches })
    }

    /// Starts to watch `directory`. Returns `None` if its events could not be relied on, or no watch is left.
    pub fn add(&self, directory: &Directory) -> Option<WatchId> {
        if rustix::fs::ioctl_getflags(directory).is_ok_and(|flags| flags.bits() & IGNORES_CASE != 0) {
            return None;
        }
        reserve(&WATCHES, self.max_watches)?;
        self.watches.fetch_add(1, Relaxed);
        // By its descriptor, since its path may name another directory by now.
        let path = format!("/proc/self/fd/{}", directory.as_fd().as_raw_fd());
        inotify::add_watch(self.instance.as_ref()?, path, CHANGES).ok().map(WatchId)
    }

    pub fn remove(&self, id: WatchId) {
        // The kernel has already removed the watch of a deleted directory.
        if let Some(instance) = &self.instance {
            let _ = inotify::remove_watch(instance, id.0);
        }
        self.watches.fetch_sub(1, Relaxed);
        WATCHES.fetch_sub(1, Relaxed);
    }

    /// Reads every queued event, as a watch and the name of an entry, or no name for the directory itself. Returns
    /// `None` if events were lost.
    pub fn drain(&self) -> Option<HashSet<(WatchId, Option<OsString>)>> {
        let mut buffer = [MaybeUninit::uninit(); BUFFER_BYTES];
        let mut reader = inotify::Reader::new(self.instance.as_ref()?, &mut buffer);
        let mut events = HashSet::new();
        for _ in 0..MAX_EVENTS {
            let event = match reader.next() {
                Err(Errno::AGAIN) => return Some(events),
                event => event.ok().filter(|event| !event.events().contains(ReadFlags::QUEUE_OVERFLOW))?,
            };
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()).to_owned());
            events.insert((WatchId(event.wd()), name));
        }
        None
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        INSTANCES.fetch_sub(1, Relaxed);
        WATCHES.fetch_sub(*self.watches.get_mut(), Relaxed);
        // Closing it waits for a grace period in the kernel, which can take longer than a walk.
        let instance = self.instance.take();
        let _ = std::thread::Builder::new().spawn(move || drop(instance));
    }
}
