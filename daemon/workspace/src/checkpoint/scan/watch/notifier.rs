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

/// The process takes at most one in this many of the user's instances, and of their watches. The rest
/// are for editors and build tools, and further workspaces are walked.
const INSTANCE_SHARE: usize = 8;
const WATCH_SHARE: usize = 4;
/// A writer that keeps the queue from emptying for this long is answered with a walk.
const MAX_EVENTS: usize = 100_000;
const BUFFER_BYTES: usize = 8 << 10;
/// `FS_CASEFOLD_FL`. In such a directory, an event may spell a name otherwise than the listing does.
const IGNORES_CASE: u32 = 0x4000_0000;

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

static INSTANCES: AtomicUsize = AtomicUsize::new(0);
static WATCHES: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct WatchId(i32);

pub(super) struct Notifier {
    /// `None` only while it is dropped.
    instance: Option<OwnedFd>,
    /// Its part of [`WATCHES`].
    watches: AtomicUsize,
    max_watches: usize,
}

/// The least of the machine's limit and this user namespace's.
fn allowance(of: &str) -> Option<usize> {
    let files = [format!("/proc/sys/fs/inotify/max_user_{of}"), format!("/proc/sys/user/max_inotify_{of}")];
    files.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

fn reserve(used: &AtomicUsize, most: usize) -> Option<usize> {
    used.fetch_update(Relaxed, Relaxed, |used| (used < most).then_some(used + 1)).ok()
}

impl Notifier {
    pub fn open() -> Option<Self> {
        let max_watches = allowance("watches")? / WATCH_SHARE;
        reserve(&INSTANCES, allowance("instances")? / INSTANCE_SHARE)?;
        let instance = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        Some(Self { instance, watches: AtomicUsize::new(0), max_watches }).filter(|new| new.instance.is_some())
    }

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
        let _ = self.instance.as_ref().map(|instance| inotify::remove_watch(instance, id.0));
        self.watches.fetch_sub(1, Relaxed);
        WATCHES.fetch_sub(1, Relaxed);
    }

    /// The names that have events, with `None` for a directory itself. `None` if events were lost.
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
