//! Output that is too long for the model goes to a file beside the journal, under a handle such as
//! `output:12` that `read_file` and `grep` take as a path. It is masked before it gets here.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use grinta_engine::CallId;

use super::ToolError;
use crate::tools::ToolContext;

const HANDLE_PREFIX: &str = "output:";
/// The rest of a longer output is not stored.
const FILE_BYTES: usize = 8 << 20;
/// A session keeps this many. The oldest makes room for the next.
const FILES: usize = 32;

pub struct Spill {
    directory: PathBuf,
    action: CallId,
    state: State,
}

enum State {
    Unneeded,
    Open {
        file: File,
        bytes: usize,
        cut: bool,
    },
    /// The call goes on without, since its head and tail are worth more than an error.
    Failed,
}

fn directory(context: &ToolContext) -> PathBuf {
    context.layout.session(context.reporter.session()).join("outputs")
}

fn action_of(handle: &str) -> Option<CallId> {
    handle.strip_prefix(HANDLE_PREFIX)?.parse().ok()
}

pub(super) fn is_handle(path: &str) -> bool {
    action_of(path).is_some()
}

/// The directory in which a handle names a file.
pub(super) fn directory_of(context: &ToolContext, handle: &str) -> Result<PathBuf, ToolError> {
    Some(directory(context)).filter(|directory| directory.join(handle).exists()).ok_or_else(|| {
        format!("Error: {handle} was never or is no longer stored. Only the last {FILES} long outputs are kept.")
    })
}

impl Spill {
    pub fn new(context: &ToolContext, action: CallId) -> Self {
        Self { directory: directory(context), action, state: State::Unneeded }
    }

    /// Begins the file, unless that has been tried, with what has been kept so far.
    pub(super) fn open(&mut self, kept: [&str; 2]) {
        if matches!(self.state, State::Unneeded) {
            let file = create(&self.directory, self.action);
            self.state = file.map_or(State::Failed, |file| State::Open { file, bytes: 0, cut: false });
            kept.into_iter().for_each(|text| self.write(text));
        }
    }

    pub(super) fn write(&mut self, text: &str) {
        let State::Open { file, bytes, cut: cut @ false } = &mut self.state else { return };
        let fitting = &text[..text.floor_char_boundary(FILE_BYTES - *bytes)];
        (*bytes, *cut) = (*bytes + fitting.len(), fitting.len() < text.len());
        if file.write_all(fitting.as_bytes()).is_err() {
            self.state = State::Failed;
        }
    }

    /// A line that tells the model of the file, once that is on disk: the journal is about to vouch for it.
    pub(super) fn offer(&self) -> Option<String> {
        let State::Open { file, cut, .. } = &self.state else { return None };
        let sync = || file.sync_data().and_then(|()| File::open(&self.directory)?.sync_all());
        tokio::task::block_in_place(sync).ok()?;
        let what = if *cut { format!("The first {} MiB are", FILE_BYTES >> 20) } else { "The output is".to_owned() };
        Some(format!("[{what} stored under the path `{HANDLE_PREFIX}{}`, for read_file and grep.]\n", self.action))
    }
}

fn create(directory: &Path, action: CallId) -> io::Result<File> {
    fs::create_dir_all(directory)?;
    let names = fs::read_dir(directory)?.flatten().map(|entry| entry.file_name());
    let mut stored: Vec<_> = names.filter_map(|name| action_of(name.to_str()?)).collect();
    stored.sort_unstable();
    let path = |action| directory.join(format!("{HANDLE_PREFIX}{action}"));
    for &oldest in stored.iter().rev().skip(FILES - 1) {
        let _ = fs::remove_file(path(oldest));
    }
    File::create(path(action))
}
