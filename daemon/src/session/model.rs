//! One request to the model, with its reply streamed to followers.

use std::sync::Arc;

use grinta_engine::conversation::{FailureClass, Message, ModelFailure, Reply};
use grinta_engine::{SUMMARY_PROMPT, Session, Settings};
use grinta_models::{Delta, Model};

use super::Context;
use crate::registry::Live;

pub(super) fn request(
    context: Arc<Context>,
    session: &Session,
) -> impl Future<Output = Result<Reply, ModelFailure>> + use<> {
    let (settings, messages) = (session.settings().clone(), session.prompt().clone());
    async move {
        let model = model(&context, &settings)?;
        let tools = crate::tools::all_tools(&context).await;
        let masker = context.masker();
        let (mut text, mut reasoning) = (masker.stream(), masker.stream());
        let show = |delta: Delta<'_>| match delta {
            Delta::Text(piece) => context.live(Live::Text, &text.push_str(piece)),
            Delta::Reasoning(piece) => context.live(Live::Reasoning, &reasoning.push_str(piece)),
        };
        masked(&context, model.complete(&context.setup.system_prompt, &tools, &messages, show).await)
    }
}

/// Followers are told that it is under way, and are not shown it as if it were a reply.
pub(super) async fn summary(
    context: Arc<Context>,
    settings: Settings,
    transcript: String,
) -> Result<Reply, ModelFailure> {
    let model = model(&context, &settings)?;
    if model.is_recording() {
        // The engine then keeps an excerpt of the transcript instead.
        return Ok(Reply { cost_micros: Some(0), ..Reply::default() });
    }
    context.live(Live::Progress(None), "compacting the conversation");
    let request = format!("<transcript>\n{transcript}</transcript>\n\nSummarize this transcript.");
    masked(&context, model.complete(SUMMARY_PROMPT, &[], &[Message::User(request.into())], |_| {}).await)
}

fn model(context: &Context, settings: &Settings) -> Result<Model, ModelFailure> {
    context.model(settings).map_err(|error| ModelFailure {
        class: FailureClass::Final,
        message: error.message,
        hint: error.hint,
        retry_after_ms: None,
    })
}

fn masked(context: &Context, answer: Result<Reply, ModelFailure>) -> Result<Reply, ModelFailure> {
    match answer {
        Ok(mut reply) => {
            context.conceal_arguments(&mut reply.calls);
            Ok(Reply { text: context.mask(&reply.text), reasoning: context.mask(&reply.reasoning), ..reply })
        }
        Err(failure) => Err(ModelFailure { message: context.mask(&failure.message), ..failure }),
    }
}
