//! The protocol of `codex app-server`. `codex app-server generate-ts` prints its types.

mod items;

use std::path::PathBuf;

use grinta_engine::agent::Resume;
use grinta_engine::conversation::Usage;
use grinta_engine::event::{PlanStep, StepStatus};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dialect::{Dialect, Wanted};
use crate::failure::Failure;
use crate::json::{list, string};
use crate::prompt::{Encoded, Prompt};
use crate::rpc::{Fault, METHOD_NOT_FOUND, Outcome};
use crate::transcript::{Phase, Transcript};

/// The kinds of item that do not come from a reply of the model.
const NOT_REPLIES: &[&str] = &["userMessage", "hookPrompt", "contextCompaction"];

/// The state of one connection to `codex app-server`.
#[derive(Default, Serialize, Deserialize)]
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
    /// The model that each turn asks for, if the user chose one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    /// A message for the open turn, which waits until Codex has named that turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steering: Option<String>,
    /// That message's pictures.
    #[serde(skip)]
    steering_pictures: Vec<Encoded>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_asked_for_models: bool,
}

impl Codex {
    /// Of what is `wanted`, only the model counts. Codex has no mode to set: what it is allowed to do leaves its sandbox,
    /// so the policy's refusals are what keeps it to reading.
    pub fn new(workspace: PathBuf, resume: &Resume, wanted: Wanted) -> Self {
        Self { workspace, thread: resume.conversation.clone(), model: wanted.model, ..Self::default() }
    }

    /// Starts or resumes the thread with the policy `untrusted`, under which Codex asks before every command and edit.
    /// Its sandbox stays as the user set it.
    fn open_thread(&self, transcript: &mut Transcript) {
        let mut params = json!({"approvalPolicy": "untrusted", "approvalsReviewer": "user", "config": self.overrides});
        params["model"] = json!(self.model);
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

    fn take_steering(&mut self) -> Option<Prompt> {
        Some(Prompt { text: self.steering.take()?, pictures: std::mem::take(&mut self.steering_pictures) })
    }

    /// Takes the start of a turn, which Codex may also begin by itself, as it does for a goal.
    fn turn_started(&mut self, turn: &Value, transcript: &mut Transcript) {
        transcript.set_busy(true);
        transcript.wake();
        self.turn = turn["id"].as_str().map(str::to_owned);
        if let Some(message) = self.take_steering() {
            self.steer(message, transcript);
        }
        // The list may have to be fetched, so nothing waits for it.
        if !std::mem::replace(&mut self.has_asked_for_models, true) {
            transcript.request("model/list", json!({}));
        }
    }

    fn turn_ended(&mut self, turn: &Value, transcript: &mut Transcript) -> Result<(), Failure> {
        self.turn = None;
        if self.take_steering().is_some() {
            transcript.steered(false);
        }
        if transcript.phase == Phase::Prompted {
            transcript.move_commands_to_background(true);
        }
        transcript.set_busy(false);
        let message = string(&turn["error"]["message"]).to_owned();
        match string(&turn["status"]) {
            "failed" if turn["error"]["codexErrorInfo"] == "unauthorized" => Err(Failure::Login(message)),
            "failed" => Err(Failure::Turn(Fault { message, code: 0, data: turn["error"]["codexErrorInfo"].clone() })),
            "interrupted" => {
                transcript.cancelled();
                Ok(())
            }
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

    fn prompt(&mut self, prompt: Prompt, transcript: &mut Transcript) -> Result<(), Failure> {
        if self.model.is_some() {
            transcript.name_model(self.model.as_deref());
        }
        transcript.request("turn/start", json!({"threadId": self.thread, "model": self.model, "input": input(prompt)}));
        Ok(())
    }

    fn steer(&mut self, message: Prompt, transcript: &mut Transcript) {
        match &self.turn {
            Some(turn) => {
                let params = json!({"threadId": self.thread, "expectedTurnId": turn, "input": input(message)});
                transcript.request("turn/steer", params);
            }
            None => {
                self.steering = Some(message.text);
                self.steering_pictures = message.pictures;
            }
        }
    }

    fn takes_pictures(&self) -> bool {
        true
    }

    fn holds_pictures(&self) -> bool {
        !self.steering_pictures.is_empty()
    }

    fn choose(&mut self, wanted: Wanted, _transcript: &mut Transcript) -> Result<(), Failure> {
        self.model = wanted.model;
        Ok(())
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
                transcript.offer_steering();
                transcript.name_model(result["model"].as_str());
                transcript.started(thread.to_owned(), None);
            }
            ("turn/start", Ok(result)) => {
                self.turn = result["turn"]["id"].as_str().map(str::to_owned);
                if transcript.phase == Phase::Cancelling {
                    self.interrupt(transcript);
                }
            }
            ("turn/steer", outcome) => transcript.steered(outcome.is_ok()),
            ("model/list", Ok(models)) => {
                transcript.offer_models(list(&models["data"]).map(|model| string(&model["model"])));
            }
            ("turn/interrupt" | "model/list", _) | (_, Ok(_)) => {}
            (_, Err(fault)) => return Err(failure(method, &fault)),
        }
        Ok(())
    }

    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure> {
        // A subagent has a thread of its own. Its calls are shown, and its talk is not.
        let is_main_thread = params["threadId"].as_str() == self.thread.as_deref();
        let item = &params["item"];
        let delta = string(&params["delta"]);
        match method {
            "item/completed" => {
                let exit_code = item["exitCode"].as_i64().and_then(|code| code.try_into().ok());
                transcript.end_job(string(&item["id"]), exit_code);
            }
            "item/started" if is_main_thread && !NOT_REPLIES.contains(&string(&item["type"])) => {
                transcript.begin_step("")
            }
            "turn/started" if is_main_thread => self.turn_started(&params["turn"], transcript),
            "account/rateLimits/updated" => transcript.note_reset(reset(&params["rateLimits"])),
            _ => {}
        }
        if !transcript.is_listening() {
            return Ok(());
        }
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
            // A thread that is resumed states the usage of its last turn again.
            "thread/tokenUsage/updated" if params["turnId"].as_str() == self.turn.as_deref() => {
                transcript.account(usage(&params["tokenUsage"]["last"]), None);
                transcript.end_step();
            }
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

/// Returns a turn's input. A picture goes as its bytes, since a sandbox hides the file that holds it.
fn input(Prompt { text, pictures }: Prompt) -> Value {
    let image =
        |Encoded { media_type, base64 }| json!({"type": "image", "url": format!("data:{media_type};base64,{base64}")});
    [json!({"type": "text", "text": text})].into_iter().chain(pictures.into_iter().map(image)).collect()
}

/// Returns when the last of an account's windows that are used up resets, in seconds since the Unix epoch.
fn reset(limits: &Value) -> Option<i64> {
    let is_used_up = |window: &&Value| window["usedPercent"].as_f64() >= Some(100.0);
    let windows = [&limits["primary"], &limits["secondary"]].into_iter().filter(is_used_up);
    windows.filter_map(|window| window["resetsAt"].as_i64()).max()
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
