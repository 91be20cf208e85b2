//! Where the engine's question about a call meets the tools and the policy.

use std::time::Duration;

use grinta_engine::conversation::ToolCall;
use grinta_engine::{Assessment, Settings};
use grinta_policy::{Action, Level, Policy};

use crate::tools::ToolContext;

/// A longer title is cut. The model's own reply has the whole of it.
const TITLE_BYTES: usize = 4 << 10;

pub(super) struct Judging<'a> {
    pub context: &'a ToolContext,
    policy: Policy,
}

impl Judging<'_> {
    pub fn assess(&self, title: &str, action: Action<'_>, timeout: Duration) -> Assessment {
        let verdict = self.policy.judge(action);
        let mut title = self.context.secrets.mask(title);
        if title.len() > TITLE_BYTES {
            title = format!("{}…", &title[..title.floor_char_boundary(TITLE_BYTES)]);
        }
        Assessment {
            kind: Default::default(),
            role: None,
            paths: Vec::new(),
            title,
            level: verdict.level,
            decision: verdict.decision,
            reasons: verdict.reasons.iter().map(|reason| self.context.secrets.mask(reason)).collect(),
            grant: verdict.session_key.map(|key| blake3::hash(key.as_bytes()).to_hex()[..32].to_owned()),
            preview: None,
            destructive: verdict.level >= Level::High || verdict.writes && verdict.level > Level::ReadOnly,
            timeout_ms: timeout.as_millis() as u64,
        }
    }
}

impl ToolContext {
    /// Finds out what a call is and what policy says to it. It reads files, so it may block.
    pub fn assess(&self, call: &ToolCall, settings: &Settings) -> Result<Assessment, String> {
        let offered = self.offered.iter().map(String::as_str);
        let (arguments, judging) =
            (self.secrets.exact_arguments(call), Judging { context: self, policy: self.policy(settings) });
        let assessment = match super::find(&call.name).filter(|_| offered.clone().any(|name| name == call.name)) {
            Some(tool) => tool.assess(&arguments, &judging),
            None => super::mcp::assess(&call.name, &arguments, &judging).unwrap_or_else(|| {
                let offered: Vec<_> = offered.chain(self.instruments.mcp.names()).collect();
                Err(format!("There is no tool called {:?}. The tools are: {}.", call.name, offered.join(", ")))
            }),
        };
        let mut assessment = assessment.map_err(|complaint| self.secrets.mask(&complaint))?;
        self.check_placeholders(&call.name, &arguments, assessment.is_read_only())?;
        assessment.infer_from_tool_name(&call.name);
        Ok(assessment)
    }
}
