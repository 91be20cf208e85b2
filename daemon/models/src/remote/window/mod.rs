//! Learns a server's real window: by asking it, and by noticing that it has silently cut a prompt.
//!
//! A reply to a prompt that is known to have been cut is never passed on, since the model may not
//! have seen its task.

mod query;

use grinta_engine::conversation::{FailureClass, ModelFailure, Reply};
use url::Url;

pub(crate) use self::query::WindowQuery;
use super::{Remote, lock};
use crate::config::MIN_CONTEXT_TOKENS;
use crate::failure::failure;
use crate::provider::{Preset, SelfHosted};
use crate::wire::PromptSize;

/// Two counts are compared only once the prompt has grown by this much between them.
const GROWTH_BYTES: usize = 2048;
/// No text that is added to a prompt has more bytes a token than this. A count that grows less has stopped.
const MOST_ADDED_BYTES_PER_TOKEN: usize = 32;
/// No whole prompt has more bytes a token than this. A lower count is of a part of it.
const MOST_BYTES_PER_TOKEN: usize = 8;
/// Prose has fewer bytes a token than this, and code far fewer.
const PROSE_BYTES_PER_TOKEN: usize = 5;
/// A count of this share of the window is one that was cut to fit it.
const FULL_PERCENT: u64 = 95;

/// A server that may cut a long prompt without saying so.
#[derive(Clone, Copy)]
pub(super) struct Suspect {
    server: SelfHosted,
    /// Where it is asked for its window.
    query: WindowQuery,
    /// Whether its counts alone can show a cut. A proxy before a hosted model may count less for other reasons.
    trusts_counts: bool,
}

impl Suspect {
    /// Describes the server at `url`, unless it is known to refuse a long prompt. `is_listed` says that
    /// the catalogue has the model.
    pub fn of(preset: &Preset, url: &Url, is_listed: bool) -> Option<Self> {
        // A server of no known kind that cuts prompts is most likely Ollama.
        if preset.is_replaced_by(url) {
            return Some(Self { server: SelfHosted::UNKNOWN, query: WindowQuery::Ollama, trusts_counts: !is_listed });
        }
        // A server with a query of its own is of a known kind, and refuses a long prompt unless it is said to cut it.
        let server = preset.self_hosted.filter(|server| server.truncates_silently || preset.window_query.is_none())?;
        Some(Self { server, query: preset.window_query.unwrap_or(WindowQuery::Ollama), trusts_counts: true })
    }
}

/// What has been seen of one server's window.
pub(super) struct Gauge {
    /// Where the server is to be asked for its window, until that has been done.
    first_query: Option<WindowQuery>,
    /// The size of the window, as the server told it or as its counts showed it.
    window: Option<u64>,
    /// The limit that the server last stated in a refusal. It may be below the window, as a limit a minute is.
    refused_above: Option<u64>,
    /// The earlier request that the next count is compared with.
    anchor: Option<Sample>,
    /// The highest count since the conversation was last replaced.
    most_tokens: u64,
    /// Whether the counts have ever followed the whole prompt. Some servers report a constant, and some
    /// leave out what was cached.
    has_followed: bool,
}

/// One prompt's size, and the server's count of its tokens.
#[derive(Clone, Copy)]
struct Sample {
    bytes: usize,
    tokens: u64,
}

/// How strongly a count suggests that the prompt was cut.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Evidence {
    None,
    /// It is enough to ask the server, but not to act on alone.
    Weak,
    Strong,
}

impl Sample {
    /// Whether the count is too low to be of the whole prompt.
    fn is_partial(self) -> bool {
        (self.bytes / MOST_BYTES_PER_TOKEN) as u64 > self.tokens
    }

    /// Whether this prompt cannot have been seen whole in a window of this size.
    fn overflows(self, window: u64) -> bool {
        let is_capped = self.tokens >= window.saturating_mul(FULL_PERCENT) / 100;
        self.tokens <= window && (is_capped || (self.bytes / PROSE_BYTES_PER_TOKEN) as u64 > window)
    }
}

impl Gauge {
    pub fn new(first_query: Option<WindowQuery>) -> Self {
        Self { first_query, window: None, refused_above: None, anchor: None, most_tokens: 0, has_followed: false }
    }

    /// Records a count, and weighs whether it has stopped following the prompt. `is_expected` says that
    /// the server is of a kind that cuts prompts, so that less evidence will do.
    fn weigh(&mut self, sample: Sample, has_only_grown: bool, is_expected: bool) -> Evidence {
        if !has_only_grown {
            self.anchor = None;
            self.most_tokens = 0;
        }
        self.most_tokens = self.most_tokens.max(sample.tokens);
        // A higher count shows that the window was raised since it was learned.
        self.window = self.window.filter(|&window| sample.tokens <= window);

        let anchor = *self.anchor.get_or_insert(sample);
        let added_bytes = sample.bytes.saturating_sub(anchor.bytes);
        let mut has_stopped = false;
        if added_bytes >= GROWTH_BYTES {
            self.anchor = Some(sample);
            has_stopped = sample.tokens <= anchor.tokens + (added_bytes / MOST_ADDED_BYTES_PER_TOKEN) as u64;
            self.has_followed |= !has_stopped && !anchor.is_partial() && !sample.is_partial();
        }

        let could_be_window = (MIN_CONTEXT_TOKENS..sample.bytes as u64 / 2).contains(&self.most_tokens);
        let is_near_top = sample.tokens >= self.most_tokens / 4 * 3;
        if !could_be_window {
            Evidence::None
        } else if is_expected && (has_stopped || sample.is_partial()) {
            Evidence::Strong
        } else if !has_stopped {
            Evidence::None
        } else if self.has_followed && is_near_top {
            Evidence::Strong
        } else {
            Evidence::Weak
        }
    }

    /// The known window, if `sample` cannot have fitted in it.
    fn overflowed_window(&self, sample: Sample) -> Option<u64> {
        self.window.filter(|&window| sample.overflows(window))
    }
}

impl Remote {
    /// Remembers the limit that a refusal states, and gives the window that the session is to work in.
    pub(super) fn note_refused_above(&self, tokens: u64) -> u64 {
        lock(&self.gauge).refused_above = Some(tokens);
        tokens.min(self.working_cap)
    }

    /// Gives the window that the session is to work in, if the server has shown its own. It fails if `reply`
    /// answers a prompt that was cut to fit.
    pub(super) async fn check_window(&self, reply: &Reply, size: PromptSize) -> Result<Option<u64>, ModelFailure> {
        let first_query = lock(&self.gauge).first_query.take();
        if let Some(query) = first_query {
            self.learn_window(query).await;
        }

        let sample = Sample { bytes: size.text_bytes, tokens: reply.usage.prompt_tokens() };
        if let Some(suspect) = self.suspect
            && let Some(window) = self.cut_to(sample, size.has_only_grown, suspect).await
        {
            let message = format!("the model's server silently keeps only about {window} tokens of the prompt");
            return Err(ModelFailure {
                hint: Some(suspect.server.raise_window.to_owned()),
                context_limit: Some(window.min(self.working_cap)),
                usage: reply.usage,
                cost_micros: reply.cost_micros,
                ..failure(FailureClass::Overflow, &message)
            });
        }

        let gauge = lock(&self.gauge);
        let most = gauge.refused_above.unwrap_or(u64::MAX).min(self.working_cap);
        Ok(gauge.window.map(|tokens| tokens.min(most)))
    }

    /// Gives the window that the prompt was cut to, if it was.
    async fn cut_to(&self, sample: Sample, has_only_grown: bool, suspect: Suspect) -> Option<u64> {
        let evidence = lock(&self.gauge).weigh(sample, has_only_grown, suspect.server.truncates_silently);
        if evidence == Evidence::None && lock(&self.gauge).overflowed_window(sample).is_none() {
            return None;
        }

        // The user may have raised the window meanwhile, so it is asked for anew.
        let is_told = self.learn_window(suspect.query).await;
        let mut gauge = lock(&self.gauge);
        match evidence {
            Evidence::Strong if !is_told && !suspect.trusts_counts => None,
            Evidence::Strong if !is_told => {
                gauge.window = Some(gauge.most_tokens);
                gauge.window
            }
            // Old messages go whole, so a cut prompt may be counted well below the window.
            Evidence::Strong => gauge.window.filter(|&window| sample.overflows(window) || sample.tokens > window / 2),
            Evidence::Weak | Evidence::None => gauge.overflowed_window(sample),
        }
    }

    /// Asks the server for its window, keeps the answer, and says whether there was one.
    async fn learn_window(&self, query: WindowQuery) -> bool {
        let told = self.ask_window(query).await;
        let mut gauge = lock(&self.gauge);
        gauge.window = told.or(gauge.window);
        told.is_some()
    }
}
