//! Output that is too long for the model goes to a file beside the journal, under a handle such as `output:12` that
//! the tools for reading take as a path.
//!
//! It is masked before it gets here. A task of its own writes it, so a slow disk holds up no command's output.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use futures::FutureExt;
use grinta_engine::CallId;
use grinta_policy::text::prefix;
use runner_core::durable::sync_directory;
use tokio::sync::{mpsc, oneshot};

use crate::blocking;
use crate::tools::files::{grep::Grep, read_file::ReadFile};
use crate::tools::{Tool, ToolContext, ToolError};

const HANDLE_PREFIX: &str = "output:";
/// The rest of a longer output is not stored.
const FILE_BYTES: usize = 8 << 20;
/// A session keeps this many outputs. The oldest makes room for the next.
const FILES: usize = 32;

/// The stored copy of one call's output. No file is made until some of the output is about to be dropped.
pub struct Spill {
    directory: PathBuf,
    call: CallId,
    /// The offered tools that can read the file, as a message names them.
    readers: String,
    /// The way to the task that writes the file. It is unbounded, since no more than [`FILE_BYTES`] are ever sent.
    writer: Option<mpsc::UnboundedSender<Order>>,
    bytes: usize,
    /// Whether the output has gone past [`FILE_BYTES`].
    is_cut: bool,
}

enum Order {
    Write(String),
    /// Answer once all that was written is on disk. After a failure no answer comes.
    Sync(oneshot::Sender<()>),
}

/// The line that tells the model where an output is stored. The journal must not say so before it is true.
pub(super) struct Offer {
    line: String,
    synced: oneshot::Receiver<()>,
}

pub fn is_handle(path: &str) -> bool {
    call_of(path).is_some()
}

/// Returns the directory in which `handle` names a file. This may block.
pub fn directory_of_handle(context: &ToolContext, handle: &str) -> Result<PathBuf, ToolError> {
    Some(directory(context)).filter(|directory| directory.join(handle).exists()).ok_or_else(|| {
        format!("Error: {handle} was never or is no longer stored. Only the last {FILES} long outputs are kept.")
    })
}

fn directory(context: &ToolContext) -> PathBuf {
    context.layout.session(context.reporter.session()).join("outputs")
}

fn call_of(handle: &str) -> Option<CallId> {
    handle.strip_prefix(HANDLE_PREFIX)?.parse().ok()
}

impl Spill {
    pub fn new(context: &ToolContext, call: CallId) -> Self {
        let readers: Vec<_> = [ReadFile::NAME, Grep::NAME].into_iter().filter(|tool| context.offers(tool)).collect();
        let readers = readers.join(" and ");
        Self { directory: directory(context), call, readers, writer: None, bytes: 0, is_cut: false }
    }

    /// Begins the file with what has been `kept` so far, unless it has been begun or the model could not read it.
    pub(super) fn open(&mut self, kept: [&str; 2]) {
        if self.writer.is_some() || self.readers.is_empty() {
            return;
        }
        let (writer, orders) = mpsc::unbounded_channel();
        // A failure shows as an offer that is never answered.
        runner_core::task::spawn(write_file(self.directory.clone(), self.call, orders).map(drop));
        self.writer = Some(writer);
        for text in kept {
            self.write(text);
        }
    }

    pub(super) fn write(&mut self, text: &str) {
        let Some(writer) = self.writer.as_ref().filter(|_| !self.is_cut && !text.is_empty()) else { return };
        let fitting = prefix(text, FILE_BYTES - self.bytes);
        self.bytes += fitting.len();
        self.is_cut = fitting.len() < text.len();
        let _ = writer.send(Order::Write(fitting.to_owned()));
    }

    /// Returns `None` if there is no file, or writing it has failed. The head and tail are worth more than an error.
    pub(super) fn offer(&self) -> Option<Offer> {
        let (answer, synced) = oneshot::channel();
        self.writer.as_ref()?.send(Order::Sync(answer)).ok()?;

        let what =
            if self.is_cut { format!("The first {} MiB are", FILE_BYTES >> 20) } else { "The output is".to_owned() };
        let line = format!("[{what} stored under the path `{HANDLE_PREFIX}{}`, for {}.]\n", self.call, self.readers);
        Some(Offer { line, synced })
    }
}

impl Offer {
    /// Returns the line once the output is on disk, or `None` if it could not be stored.
    pub async fn once_stored(self) -> Option<String> {
        self.synced.await.ok().map(|()| self.line)
    }
}

/// Carries out `orders` until there are no more, or one fails.
async fn write_file(directory: PathBuf, call: CallId, mut orders: mpsc::UnboundedReceiver<Order>) -> io::Result<()> {
    let mut output = blocking::run(move || OutputFile::create(directory, call)).await?;
    loop {
        let mut batch = Vec::new();
        if orders.recv_many(&mut batch, usize::MAX).await == 0 {
            return Ok(());
        }
        output = blocking::run(move || output.carry_out(batch)).await?;
    }
}

struct OutputFile {
    directory: PathBuf,
    file: File,
}

impl OutputFile {
    fn create(directory: PathBuf, call: CallId) -> io::Result<Self> {
        fs::create_dir_all(&directory)?;
        let names = fs::read_dir(&directory)?.flatten().map(|entry| entry.file_name());
        let mut stored: Vec<_> = names.filter_map(|name| call_of(name.to_str()?)).collect();
        stored.sort_unstable();
        for &oldest in stored.iter().rev().skip(FILES - 1) {
            let _ = fs::remove_file(path_of(&directory, oldest));
        }
        Ok(Self { file: File::create(path_of(&directory, call))?, directory })
    }

    fn carry_out(mut self, orders: Vec<Order>) -> io::Result<Self> {
        for order in orders {
            match order {
                Order::Write(text) => self.file.write_all(text.as_bytes())?,
                Order::Sync(answer) => {
                    self.file.sync_data()?;
                    sync_directory(&self.directory)?;
                    let _ = answer.send(());
                }
            }
        }
        Ok(self)
    }
}

fn path_of(directory: &Path, call: CallId) -> PathBuf {
    directory.join(format!("{HANDLE_PREFIX}{call}"))
}
