//! One request to the model, with its reply streamed to followers.

use std::sync::Arc;

use grinta_engine::Session;
use grinta_engine::conversation::{FailureClass, ModelFailure, Reply};
use grinta_models::Delta;

use super::Context;
use crate::directory::Live;

pub(super) fn request(
    context: Arc<Context>,
    session: &Session,
) -> impl Future<Output = Result<Reply, ModelFailure>> + use<> {
    let (settings, messages) = (session.settings().clone(), session.prompt().to_vec());
    async move {
        let model = context.model(&settings).map_err(|error| ModelFailure {
            class: FailureClass::Final,
            message: error.message,
            hint: error.hint,
            retry_after_ms: None,
        })?;
        let masker = context.masker();
        let (mut text, mut reasoning) = (masker.stream(), masker.stream());
        let show = |delta: Delta<'_>| match delta {
            Delta::Text(piece) => context.live(Live::Text, &text.push_str(piece)),
            Delta::Reasoning(piece) => context.live(Live::Reasoning, &reasoning.push_str(piece)),
        };
        match model.complete(&context.setup.system_prompt, &context.setup.tools, &messages, show).await {
            Ok(reply) => {
                Ok(Reply { text: context.mask(&reply.text), reasoning: context.mask(&reply.reasoning), ..reply })
            }
            Err(failure) => Err(ModelFailure { message: context.mask(&failure.message), ..failure }),
        }
    }
}
