//! What a tool is.

use futures::future::BoxFuture;
use grinta_engine::conversation::ToolSpec;
use grinta_engine::{Assessment, CallKind, CallResult};
use grinta_instruments::Surroundings;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Call, Judging, ToolError, arguments, schema};
use crate::config::Config;

/// One of the model's tools. A tool that changes files implements [`super::files::EditingTool`] instead.
pub(super) trait Tool: Sync + 'static {
    /// The model calls the tool by this name.
    const NAME: &str;
    /// The guards, checkpoints and clients treat the tool's calls by this, and never by the name.
    const KIND: CallKind;
    /// This tells the model what the tool does. It names no other tool.
    const DESCRIPTION: &str;
    /// Each pair is another tool's name and a sentence. The first whose tool is offered too ends the description.
    const SEE_ALSO: &[(&str, &str)] = &[];
    /// Each pair is an argument, and the only values of `action` that use it. With any other it is refused.
    const USED_BY: &[(&str, &[&str])] = &[];
    /// These arguments are understood although the schema leaves them out.
    const UNLISTED: &[&str] = &[];

    /// The schema is made from this type, so the model reads the doc comments of its optional fields.
    type Arguments: DeserializeOwned + JsonSchema + Send + 'static;

    /// Says whether a new session is offered the tool. The session waits for this, so it starts no program.
    fn is_offered(_: &Conditions) -> bool {
        true
    }

    /// Says what a call would do, and what the policy makes of that. It runs on a thread that may block.
    fn assess(arguments: Self::Arguments, judging: &Judging) -> Result<Assessment, ToolError>;

    /// Runs a call, and returns output that is masked and bounded. It must not block.
    ///
    /// Once `call.cancel` fires, it stops its processes and returns `Interrupted` with its output so far.
    fn run(arguments: Self::Arguments, call: &Call) -> impl Future<Output = Result<CallResult, ToolError>> + Send;
}

/// What decides which tools a new session is offered.
pub(super) struct Conditions<'a> {
    pub config: &'a Config,
    pub surroundings: Surroundings,
    /// Whether the session's model is trained to edit files with patches.
    pub model_writes_patches: bool,
}

/// A [`Tool`] that takes its arguments as JSON text, so that all tools fit in one list.
pub(super) trait AnyTool: Sync {
    fn name(&self) -> &'static str;
    fn kind(&self) -> CallKind;
    fn is_offered(&self, conditions: &Conditions) -> bool;
    /// Describes the tool to a model that is offered the tools named in `offered`.
    fn spec(&self, offered: &[&str]) -> ToolSpec;
    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError>;
    fn run<'a>(&self, arguments: &'a str, call: &'a Call) -> BoxFuture<'a, Result<CallResult, ToolError>>;
}

impl<T: Tool> AnyTool for T {
    fn name(&self) -> &'static str {
        T::NAME
    }

    fn kind(&self) -> CallKind {
        T::KIND
    }

    fn is_offered(&self, conditions: &Conditions) -> bool {
        T::is_offered(conditions)
    }

    fn spec(&self, offered: &[&str]) -> ToolSpec {
        let mut description = T::DESCRIPTION.to_owned();
        if let Some((_, sentence)) = T::SEE_ALSO.iter().find(|(tool, _)| offered.contains(tool)) {
            description.extend([" ", sentence]);
        }
        ToolSpec { name: T::NAME.to_owned(), description, parameters: schema::compact(&schema::of::<T::Arguments>()) }
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let assessment = T::assess(arguments::read::<T>(arguments)?, judging)?;
        Ok(Assessment { kind: T::KIND, ..assessment })
    }

    fn run<'a>(&self, arguments: &'a str, call: &'a Call) -> BoxFuture<'a, Result<CallResult, ToolError>> {
        Box::pin(async move { T::run(arguments::read::<T>(arguments)?, call).await })
    }
}
