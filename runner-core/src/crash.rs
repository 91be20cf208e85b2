//! Named crash points, at which a test can make the process die by SIGKILL.
//!
//! `GRINTA_CRASH_AT=name` kills the process the first time it reaches that point, and
//! `GRINTA_CRASH_AT=name:3` the third time. Release builds hold none of this.

/// The environment variable that arms a point.
pub const VARIABLE: &str = "GRINTA_CRASH_AT";

macro_rules! points {
    ($(#[$attribute:meta])* enum $kind:ident; $($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind {
            $($(#[$doc])* $variant,)*
        }

        impl $kind {
            /// Every point, so that a loop over them covers new ones.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The value of [`VARIABLE`] that arms this point.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

points! {
    /// A moment in the making, moving or removing of a session at which dying would leave something half done.
    #[non_exhaustive]
    enum Chore;
    /// The intent to make a worktree is on disk, and git has not been started.
    WorktreePlanned = "worktree_planned",
    /// A worktree is whole, and its session has no journal.
    WorktreeCheckedOut = "worktree_checked_out",
    /// A session's checkpoints are in the store of its new workspace, and its journal still names the old one.
    CheckpointsCopied = "checkpoints_copied",
    /// A session's journal names its new workspace, and the old store still has its checkpoints.
    WorkspaceFollowed = "workspace_followed",
    /// The intent to remove a session is on disk, and nothing has been deleted.
    RemovalBegun = "removal_begun",
    /// A worktree has left its path, and its repository still knows it.
    WorktreeMovedAside = "worktree_moved_aside",
    /// A worktree's entry has left its repository, and its branch and files are still there.
    WorktreeUnregistered = "worktree_unregistered",
    /// A session's journal is gone, and its checkpoints are still there.
    JournalDeleted = "journal_deleted",
    /// On a disk with little room, a pack has no index, and only some of its garbage has been freed in place.
    HolesPrepared = "holes_prepared",
}

points! {
    /// A moment in the preparing or checking of a task at which dying would leave something half done.
    #[non_exhaustive]
    enum TaskPoint;
    /// The journal names the worktree that a queued task is to get, and git has not been started.
    WorktreeDue = "worktree_due",
    /// That worktree is whole, and the journal still has the task in the directory that it was made from.
    WorktreeWhole = "worktree_whole",
    /// A worktree has its submodules and copied files, and its set-up has not been started.
    FilesCopied = "files_copied",
    /// A set-up has succeeded, and the journal does not say so.
    SetupRan = "setup_ran",
    /// The journal says that a check begins, and its command has not been started.
    CheckBegun = "check_begun",
    /// A check has ended, and the journal does not have its result.
    CheckRan = "check_ran",
}

points! {
    /// A moment in the setting up or taking down of a session's sandbox at which dying would leave something half done.
    #[non_exhaustive]
    enum Confining;
    /// The holder of a session's network runs, and has not been told its hosts.
    NetworkStarted = "network_started",
    /// A repository's refs are recorded, and its loose objects are in no pack.
    RefsRecorded = "refs_recorded",
    /// A repository is ready to be guarded, and no command has started.
    HistoryGuarded = "history_guarded",
    /// A session's processes are proved gone, and its repository has not been mended.
    BeforeMending = "before_mending",
}

points! {
    /// A moment in a merge at which dying would leave something half done.
    #[non_exhaustive]
    enum Merge;
    /// The merge is journalled, and git has not been started.
    Begun = "merge_begun",
    /// The work is committed on the session's branch.
    WorkCommitted = "merge_work_committed",
    /// The merged result is checked out aside.
    MergedAside = "merge_merged_aside",
    /// The check has passed on the merged result, and the base is untouched.
    Checked = "merge_checked",
    /// The index of the base's checkout is locked, and the journal has no landing.
    IndexLocked = "merge_index_locked",
    /// The landing is journalled, and has changed nothing.
    LandingJournalled = "merge_landing_journalled",
    /// The files of the base's checkout are new, and the base and the index are old.
    FilesUpdated = "merge_files_updated",
    /// The base has moved, and the index of its checkout is old.
    BaseMoved = "merge_base_moved",
    /// The base's checkout is whole, and its index is still locked.
    IndexReplaced = "merge_index_replaced",
    /// The base is merged into the session's worktree, and the agent has not been asked to resolve anything.
    BaseBroughtIn = "merge_base_brought_in",
    /// Nothing of the merge is left in the repository, and its end is not journalled.
    ClearedUp = "merge_cleared_up",
}

points! {
    /// A moment at which dying would leave something half done.
    enum Point;
    /// Events are decided, and not written.
    BeforeJournalWrite = "before_journal_write",
    /// Events are durable, and neither acknowledged nor acted on.
    JournalSynced = "journal_synced",
    /// A keeper exists, and no record names it.
    KeeperStarted = "keeper_started",
    /// The lineage is recorded, and its payload has not been started.
    LineageRecorded = "lineage_recorded",
    /// The payload runs, and the record does not name its root.
    PayloadStarted = "payload_started",
    /// A lineage is proved gone, and its record is still there.
    LineageProved = "lineage_proved",
    /// The reaper has sent its first signals, and has no proof yet.
    ReaperSignalled = "reaper_signalled",
    /// The reaper's receipt is written, and the records that it covers are still there.
    ReceiptWritten = "receipt_written",
    /// Objects of a checkpoint store are written, and neither synced nor indexed.
    ObjectsWritten = "objects_written",
    /// A new pack is complete, the old one still has the name, and neither has an index.
    PackDrafted = "pack_drafted",
    /// A new pack has the name, and no index.
    PackReplaced = "pack_replaced",
    /// A restore is journalled, and has changed nothing.
    RestoreBegun = "restore_begun",
    /// A restore has moved a file to the quarantine.
    RestoreMovedAside = "restore_moved_aside",
    /// A restore has written a file under a temporary name.
    RestoreStaged = "restore_staged",
    /// A restore has changed every file, and its journal is still there.
    RestoreApplied = "restore_applied",
}

points! {
    /// A moment in a task's way through the queue at which dying would leave something half done.
    #[non_exhaustive]
    enum Queueing;
    /// A task that waits has its marker in the queue, and still has the one of a session at work.
    TaskQueued = "task_queued",
    /// A task has its lease and its marker, and its admission is not journalled.
    AdmissionPrepared = "admission_prepared",
}

points! {
    /// A moment at which a session's file is written, and nothing names it yet.
    #[non_exhaustive]
    enum Storing;
    /// A picture is on disk, and the journal has neither its message nor its call's result.
    PictureStored = "picture_stored",
    /// A snapshot of a journal is written, and does not have its name yet.
    SnapshotDrafted = "snapshot_drafted",
}

/// Like [`point`], for a moment of [`Storing`].
#[inline]
pub fn storing(point: Storing) {
    reach(point.name());
}

points! {
    /// A moment in the renewal of an MCP server's token at which dying would leave something half done.
    #[non_exhaustive]
    enum Renewal;
    /// The stored login says that a renewal begins, and the refresh token has not been sent.
    Begun = "renewal_begun",
    /// The authorization server has answered, and the new tokens are not stored.
    Answered = "renewal_answered",
    /// The new tokens are stored, and no request has used them.
    Stored = "renewal_stored",
}

/// Like [`point`], for a moment of a [`Renewal`].
#[inline]
pub fn renewal(point: Renewal) {
    reach(point.name());
}

/// Like [`point`], for a [`Queueing`].
#[inline]
pub fn queueing(point: Queueing) {
    reach(point.name());
}

/// Kills this process if [`VARIABLE`] names `point` and this is the visit that it asks for.
#[inline]
pub fn point(point: Point) {
    reach(point.name());
}

/// Like [`point`], for a [`Chore`].
#[inline]
pub fn chore(point: Chore) {
    reach(point.name());
}

/// Like [`point`], for a [`TaskPoint`].
#[inline]
pub fn task(point: TaskPoint) {
    reach(point.name());
}

/// Like [`point`], for a moment of [`Confining`].
#[inline]
pub fn confining(point: Confining) {
    reach(point.name());
}

/// Like [`point`], for a step of a [`Merge`].
#[inline]
pub fn merge(point: Merge) {
    reach(point.name());
}

#[cfg(debug_assertions)]
fn reach(point: &str) {
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicU64, Ordering};

    static ARMED: LazyLock<Option<(String, u64)>> = LazyLock::new(|| {
        let value = std::env::var(VARIABLE).ok()?;
        let (name, visit) = value.split_once(':').unwrap_or((&value, "1"));
        Some((name.to_owned(), visit.parse().ok()?))
    });
    static VISITS: AtomicU64 = AtomicU64::new(0);

    if let Some((name, visit)) = &*ARMED
        && name == point
        && VISITS.fetch_add(1, Ordering::Relaxed) + 1 == *visit
    {
        let _ = nix::sys::signal::raise(nix::sys::signal::Signal::SIGKILL);
    }
}

/// Does nothing in a release build.
#[cfg(not(debug_assertions))]
#[inline(always)]
fn reach(_: &str) {}
