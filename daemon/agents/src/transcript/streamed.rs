//! Text that arrives in pieces. A secret is masked even if it is split between two of them.

use grinta_policy::text::{suffix, tail};
use grinta_policy::{MaskStream, Masker};
use serde::{Deserialize, Serialize};

/// How much of the end of one piece is shown live.
const PIECE_BYTES: usize = 512 << 10;

/// A reply, reasoning or output that is shown live as well as kept.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Streamed {
    /// The text so far, which is not masked.
    whole: String,
    /// The masker for the live pieces, which holds back what may be the start of a secret.
    #[serde(skip)]
    live: Option<MaskStream>,
}

impl Streamed {
    /// Starts from text that is not to be shown live.
    pub fn new(whole: &str) -> Self {
        Self { whole: whole.to_owned(), live: None }
    }

    /// Returns the text so far, which is not masked.
    pub fn as_str(&self) -> &str {
        &self.whole
    }

    /// Adds a piece, and returns the masked text that may be shown now.
    pub fn push(&mut self, piece: &str, masker: &Masker) -> Option<String> {
        self.whole.push_str(piece);
        let shown = self.live.get_or_insert_with(|| masker.stream()).push_str(piece);
        (!shown.is_empty()).then(|| tail(&shown, PIECE_BYTES).into_owned())
    }

    /// Keeps at most the last `bytes`, and returns how many were dropped.
    pub fn keep_end(&mut self, bytes: usize) -> usize {
        let dropped = self.whole.len() - suffix(&self.whole, bytes).len();
        self.whole.drain(..dropped);
        dropped
    }

    /// Returns whether the text ends in what may be the start of a secret.
    pub fn is_holding(&self) -> bool {
        self.live.as_ref().is_some_and(MaskStream::is_holding)
    }

    /// Returns all of the text, masked, and starts afresh.
    pub fn take(&mut self, masker: &Masker) -> String {
        masker.mask(&std::mem::take(self).whole).into_owned()
    }
}
