//! The protocol of `codex app-server`. `codex app-server generate-ts` prints its types.

mod items;
mod json;

use std::path::PathBuf;

use grinta_engine::conversation::Usage;
use grinta_engine::event::{PlanStep, StepStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::json::{list, string};
use crate::dialect::Dialect;
use crate::failure::Failure;
use crate::rpc::{Fault, METHOD_NOT_FOUND, Outcome};
use crate::transcript::{Phase, Transcript};

/// The state of one connection to `codex app-server`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Codex {
    workspace: PathBuf,
    /// The id of the thread to resume and, once the handshake is over, of the one that is open.
    thread: Option<String>,
    /// The id of the open turn, once Codex has named it.
    turn: Option<String>,
    /// Whether some of the open message has come as deltas.
    streamed: bool,
    /// What the thread's config is to have in place of the user's. It is needed only during the handshake.
    #[serde(skip)]
    overrides: Value,
}

impl Codex {
    pub fn new(workspace: PathBuf, thread: Option<String>) -> Self {
        Self { workspace, thread, turn: None, streamed: false, overrides: Value::Null }
    }

    /// Starts or resumes the thread with the policy `untrusted`, under which Codex asks before every command and edit.
    /// Its sandbox stays as the user set it.
    fn open_thread(&self, transcript: &mut Transcript) {
        let mut params = json!({"approvalPolicy": "untrusted", "approvalsReviewer": "user", "config": self.overrides});
        match &self.thread {
            Some(thread) => {
                params["threadId"] = json!(thread);
                params["cwd"] = json!(self.workspace);
                params["excludeTurns"] = json!(true);
                transcript.request("thread/resume", params);
            }
            // Given a `cwd` here, Codex would trust that directory for good. With none, it takes its process's.
            None => transcript.request("thread/start", params),
        }
    }

    fn interrupt(&self, transcript: &mut Transcript) {
        if let Some(turn) = &self.turn {
            transcript.request("turn/interrupt", json!({"threadId": self.thread, "turnId": turn}));
        }
    }

    fn turn_ended(&mut self, turn: &Value, transcript: &mut Transcript) -> Result<(), Failure> {
        self.turn = None;
        let message = string(&turn["error"]["message"]).to_owned();
        match string(&turn["status"]) {
            "failed" if turn["error"]["codexErrorInfo"] == "unauthorized" => Err(Failure::Login(message)),
            "failed" => Err(Failure::Turn(message)),
            _ => {
                transcript.answered();
                Ok(())
            }
        }
    }
}

impl Dialect for Codex {
    fn open(&mut self, transcript: &mut Transcript) {
        transcript
            .request("initialize", json!({"clientInfo": {"name": "grinta", "version": env!("CARGO_PKG_VERSION")}}));
    }

    fn prompt(&mut self, text: String, transcript: &mut Transcript) {
        transcript.request("turn/start", json!({"threadId": self.thread, "input": [{"type": "text", "text": text}]}));
    }

    fn cancel(&mut self, transcript: &mut Transcript) {
        self.interrupt(transcript);
        transcript.void_requests(&json!({"decision": "cancel"}));
    }

    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure> {
        match (method, outcome) {
            ("initialize", Ok(_)) => {
                transcript.notify("initialized", json!({}));
                transcript.request("account/read", json!({}));
            }
            ("account/read", Ok(status)) if status["requiresOpenaiAuth"] == true && status["account"].is_null() => {
                return Err(Failure::Login("it has no account".to_owned()));
            }
            ("account/read", _) if transcript.preset.is_some() => {
                transcript.request("config/read", json!({"cwd": self.workspace}));
            }
            ("account/read", _) => self.open_thread(transcript),
            ("config/read", outcome) => {
                self.overrides = transcript.quirks().config_overrides(&outcome.unwrap_or_default()["config"]);
                self.open_thread(transcript);
            }
            ("thread/resume", Err(_)) => {
                self.thread = None;
                self.open_thread(transcript);
            }
            ("thread/start" | "thread/resume", Ok(result)) => {
                let thread = result["thread"]["id"].as_str();
                let thread =
                    thread.ok_or_else(|| Failure::Version(format!("its answer to `{method}` has no thread")))?;
                self.thread = Some(thread.to_owned());
                transcript.started(thread.to_owned(), None);
            }
            ("turn/start", Ok(result)) => {
                self.turn = result["turn"]["id"].as_str().map(str::to_owned);
                if transcript.phase == Phase::Cancelling {
                    self.interrupt(transcript);
                }
            }
            ("turn/interrupt", _) | (_, Ok(_)) => {}
            (_, Err(fault)) => return Err(failure(method, &fault)),
        }
        Ok(())
    }

    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        if !transcript.is_listening() {
            return Ok(());
        }
        // A subagent has a thread of its own. Its calls are shown, and its talk is not.
        let is_main_thread = params["threadId"].as_str() == self.thread.as_deref();
        let item = &params["item"];
        let delta = string(&params["delta"]);
        match method {
            "item/started" | "item/completed" if item["type"] == "agentMessage" && is_main_thread => {
                let streamed = std::mem::take(&mut self.streamed);
                match method {
                    "item/started" if transcript.is_speaking() => transcript.flush(),
                    "item/completed" if !streamed => transcript.say(string(&item["text"])),
                    _ => {}
                }
            }
            "item/started" => items::started(item, transcript),
            "item/completed" => items::completed(item, transcript),
            "item/commandExecution/outputDelta" => transcript.append_output(string(&params["itemId"]), delta),
            "item/commandExecution/terminalInteraction" => items::typed(&params, transcript),
            _ if !is_main_thread => {}
            "item/agentMessage/delta" => {
                self.streamed = true;
                transcript.say(delta);
            }
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => transcript.think(delta),
            "turn/plan/updated" => transcript.plan(list(&params["plan"]).map(plan_step)),
            "thread/tokenUsage/updated" => transcript.account(usage(&params["tokenUsage"]["last"]), None),
            "error" if params["willRetry"] == true => transcript.progress(string(&params["error"]["message"])),
            "turn/completed" => self.turn_ended(&params["turn"], transcript)?,
            _ => {}
        }
        Ok(())
    }

    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript) {
        items::ask(id, method, &params, transcript);
    }
}

/// Says what an error in response to `method` means.
fn failure(method: &str, fault: &Fault) -> Failure {
    // Codex reads a request as one enum, so a method or value that it does not know is an unknown variant.
    if fault.code == METHOD_NOT_FOUND || fault.message.contains("unknown variant") {
        Failure::Version(format!("it does not understand `{method}`: {}", fault.describe()))
    } else {
        Failure::Refused { method: method.to_owned(), message: fault.describe() }
    }
}

fn plan_step(step: &Value) -> PlanStep {
    let status = match string(&step["status"]) {
        "completed" => StepStatus::Completed,
        "inProgress" => StepStatus::InProgress,
        _ => StepStatus::Pending,
    };
    PlanStep { text: string(&step["step"]).to_owned(), status }
}

/// Converts Codex's token counts, in which the input includes the cached tokens.
fn usage(tokens: &Value) -> Usage {
    let [input, cache_read, cache_write, output] =
        ["inputTokens", "cachedInputTokens", "cacheWriteInputTokens", "outputTokens"]
            .map(|name| tokens[name].as_u64().unwrap_or(0));
    Usage { input: input.saturating_sub(cache_read).saturating_sub(cache_write), cache_read, cache_write, output }
}
