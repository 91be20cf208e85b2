//! `mcp__SERVER__TOOL`: the tools of the configured MCP servers.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use grinta_engine::conversation::ToolSpec;
use grinta_engine::{Assessment, CallResult, Input};
use grinta_instruments::Host;
use grinta_instruments::mcp::ServerConfig;
use grinta_policy::Action;
use serde_json::{Map, Value};

use super::instruments::{SessionHost, perform};
use super::{Call, Judging, MARGIN, ToolError, parse};
use crate::config::Config;
use crate::tools::ToolContext;

/// What `tools.enabled` calls them all.
pub(super) const GROUP: &str = "mcp";
pub(super) const PREFIX: &str = "mcp__";

pub(super) fn enabled_servers(config: &Config) -> BTreeMap<String, ServerConfig> {
    let is_enabled = config.tools.enabled.as_ref().is_none_or(|names| names.iter().any(|name| name == GROUP));
    if is_enabled { config.mcp.clone() } else { BTreeMap::new() }
}

/// Everything that the model is offered: the tools fixed at the session's birth, then those of its servers.
pub async fn all_tools<'a>(context: &Arc<ToolContext>, built_in: &'a [ToolSpec]) -> Cow<'a, [ToolSpec]> {
    let host: Arc<dyn Host> = Arc::new(SessionHost { context: context.clone(), action: None });
    let servers = &context.instruments.mcp;
    let mut tools = Cow::from(built_in);
    for tool in servers.tools(&host).await {
        let (name, description, parameters) = (tool.name.clone(), tool.description.clone(), tool.schema.clone());
        tools.to_mut().push(ToolSpec { name, description, parameters });
    }
    for text in servers.take_warnings() {
        context.reporter.post(Input::Notice { topic: "mcp", text, to_model: false });
    }
    tools
}

/// `None` if no server has a tool of that name.
pub(super) fn assess(name: &str, arguments: &str, judging: &Judging) -> Option<Result<Assessment, ToolError>> {
    let (level, timeout) = judging.context.instruments.mcp.terms(name)?;
    let title = parse::<Map<String, Value>>(arguments).map(|arguments| Value::from(arguments).to_string());
    Some(title.map(|title| judging.assess(&title, Action::Tool { name, level }, timeout + MARGIN)))
}

pub(super) async fn run(name: &str, call: &Call) -> Result<CallResult, ToolError> {
    let (arguments, host) = (parse(&call.arguments)?, SessionHost::of(call));
    perform(call, "The server was asked to cancel it.", call.context.instruments.mcp.call(&host, name, arguments)).await
}
