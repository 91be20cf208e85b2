//! Tries a model as cheaply as will show whether a session could work with it, for `grinta doctor`.
//!
//! A fault is reported only on evidence: a server that tells nothing passes.

use grinta_engine::conversation::{Message, ModelFailure, ToolSpec};
use serde_json::json;
use tokio::sync::Notify;

use super::{Question, Remote, WindowQuery};
use crate::Delta;
use crate::key::KeyRunner;

const REQUEST: &str = "Reply with the word OK.";
/// The replies are not read, so they get the fewest tokens that every server allows.
const REPLY_TOKENS: u64 = 16;
/// The trial tool's description has this many words, so that the server's count shows whether the model saw it.
const PADDING_WORDS: usize = 200;

/// What trying a model has shown, besides that it answers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Examination {
    /// The size of the window, if the server tells it.
    pub window: Option<u64>,
    /// Whether the server's chat template leaves the tools out, so that the model can only pretend to work.
    pub drops_tools: bool,
    /// How to give the server a larger window, if it may be one that the user runs.
    pub raise_window: Option<&'static str>,
    /// Whether the server is of a kind that cuts a long prompt without saying so.
    pub truncates_silently: bool,
}

impl Remote {
    pub async fn examine(&self, key_runner: Option<&dyn KeyRunner>) -> Result<Examination, ModelFailure> {
        let messages = [Message::User(REQUEST.into())];
        let question = Question {
            system: "",
            tools: &[],
            messages: &messages,
            pictures: None,
            repairs: &[],
            key_runner,
            meter: None,
        };
        let mut found = Examination::default();
        match self.preset.self_hosted {
            Some(server) => {
                found.drops_tools = self.drops_tools(question).await?;
                found.raise_window = Some(server.raise_window);
                found.truncates_silently = server.truncates_silently;
            }
            None => self.begins_to_answer(question).await?,
        }

        let queries = match (&self.preset.window_query, self.preset.self_hosted) {
            (Some(query), _) => std::slice::from_ref(query),
            (None, Some(_)) => &WindowQuery::ALL,
            (None, None) => &[],
        };
        for &query in queries {
            let Some(answer) = self.query(query).await else { continue };
            found.drops_tools |= answer["chat_template_caps"]["supports_tools"] == false;
            found.window = query.read(&answer, &self.target.id);
            if found.window.is_some() {
                break;
            }
        }
        Ok(found)
    }

    /// Waits for the first token, which is proof enough. Dropping the request keeps a talkative model cheap.
    async fn begins_to_answer(&self, question: Question<'_>) -> Result<(), ModelFailure> {
        let spoke = Notify::new();
        let mut on_delta = |_: Delta| spoke.notify_one();
        tokio::select! {
            answer = self.negotiate(question, self.output_limit, &mut on_delta) => answer.map(|_| ()),
            () = spoke.notified() => Ok(()),
        }
    }

    /// Whether words count towards the prompt when the user says them, and do not when a tool's description does.
    async fn drops_tools(&self, question: Question<'_>) -> Result<bool, ModelFailure> {
        let padding = "Do not call this. ".repeat(PADDING_WORDS / 4);
        let tools = [ToolSpec { name: "trial".into(), description: padding.clone(), parameters: json!({}) }];
        let half = PADDING_WORDS as u64 / 2;
        let with_tool = self.prompt_tokens(Question { tools: &tools, ..question }).await?;
        if with_tool == 0 || with_tool >= PADDING_WORDS as u64 {
            return Ok(false);
        }

        // The count is too low, but some servers report a constant.
        let messages = [Message::User(format!("{padding}{REQUEST}").into())];
        let as_message = self.prompt_tokens(Question { messages: &messages, ..question }).await;
        Ok(as_message.is_ok_and(|tokens| tokens >= with_tool + half))
    }

    async fn prompt_tokens(&self, question: Question<'_>) -> Result<u64, ModelFailure> {
        let (reply, _) = self.negotiate(question, Some(REPLY_TOKENS), &mut |_: Delta| {}).await?;
        Ok(reply.usage.prompt_tokens())
    }
}
