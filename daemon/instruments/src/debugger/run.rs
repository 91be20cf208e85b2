//! Controls one program under an adapter.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::adapters::Dialect;
use super::client::{Client, Stop};
use super::view::View;
use super::{Action, Breakpoint, Request};
use crate::{Error, Host, lock};

/// How long an adapter gets to end its program itself, before both are stopped for it.
const DISCONNECT_WAIT: Duration = Duration::from_secs(2);
/// How long `pause` waits by default. It takes hold at once, or not until a blocking call returns.
const PAUSE_WAIT: Duration = Duration::from_secs(10);

/// A program that has been launched under an adapter.
pub(super) struct Run {
    pub client: Client,
    pub dialect: Dialect,
    pub capabilities: Value,
    /// The files that have breakpoints.
    files: Mutex<BTreeSet<PathBuf>>,
}

impl Run {
    pub fn new(client: Client, dialect: Dialect) -> Self {
        Self { client, dialect, capabilities: Value::Null, files: Mutex::default() }
    }

    pub async fn perform(&self, host: &dyn Host, request: &Request, deadline: Instant) -> Result<String, Error> {
        let state = self.client.state();
        let frame = request.frame.unwrap_or(0);
        match request.action {
            _ if state.terminated => {}
            Action::Start | Action::Stop => {}
            Action::Breakpoints => {
                let report = self.set_breakpoints(host, request.breakpoints()).await?;
                return Ok(format!("Breakpoints set: {}.{report}", request.breakpoints().len()));
            }
            Action::Continue if state.stop.is_none() => {}
            Action::Continue => self.resume("continue").await?,
            Action::StepOver => self.resume("next").await?,
            Action::StepIn => self.resume("stepIn").await?,
            Action::StepOut => self.resume("stepOut").await?,
            Action::Pause if state.stop.is_some() => {}
            // GDB 15 lists no threads while the program runs, and its `pause` stops them all.
            Action::Pause if self.dialect == Dialect::Gdb => {
                self.client.request("pause", json!({"threadId": 1})).await?;
            }
            Action::Pause => {
                let thread = self.any_thread().await?;
                self.client.request("pause", json!({"threadId": thread})).await?;
            }
            Action::Stack => return self.view(host).await?.stack().await,
            Action::Scopes => return self.view(host).await?.scopes(frame).await,
            Action::Variables => return self.view(host).await?.variables(frame, request.reference).await,
            Action::Evaluate => {
                // Only debugpy's REPL takes statements. The native ones would take debugger commands there.
                let context = if self.dialect == Dialect::Debugpy { "repl" } else { "watch" };
                let expression = request.expression.as_deref().unwrap_or_default();
                return self.view(host).await?.evaluate(frame, expression, context).await;
            }
        }
        self.next_stop(host, request, deadline).await
    }

    /// Replaces all breakpoints, and returns a line for each that is not where it was asked for.
    pub async fn set_breakpoints(&self, host: &dyn Host, breakpoints: &[Breakpoint]) -> Result<String, Error> {
        let surroundings = host.surroundings();
        let mut files: BTreeMap<PathBuf, Vec<&Breakpoint>> =
            lock(&self.files).iter().map(|path| (path.clone(), Vec::new())).collect();
        for breakpoint in breakpoints {
            if condition(breakpoint).is_some() && self.capabilities["supportsConditionalBreakpoints"] != true {
                return Err(Error::failed("this adapter has no conditional breakpoints; leave out `condition`"));
            }
            files.entry(surroundings.workspace.join(&breakpoint.path)).or_default().push(breakpoint);
        }
        let mut report = String::new();
        for (path, wanted) in files {
            lock(&self.files).insert(path.clone());
            let lines = wanted.iter().map(|breakpoint| match condition(breakpoint) {
                Some(condition) => json!({"line": breakpoint.line, "condition": condition}),
                None => json!({"line": breakpoint.line}),
            });
            let arguments = json!({"source": {"path": path.to_string_lossy()}, "breakpoints": Value::from_iter(lines)});
            let body = self.client.request("setBreakpoints", arguments).await?;
            for (wanted, set) in wanted.iter().zip(body["breakpoints"].as_array().into_iter().flatten()) {
                let note = match (set["verified"] == true, set["line"].as_u64()) {
                    (true, Some(line)) if line != u64::from(wanted.line) => format!("moved to line {line}"),
                    (true, _) => continue,
                    // It is bound once the program is loaded.
                    (false, _) if set["reason"] == "pending" => continue,
                    (false, _) => format!("is not bound: {}", set["message"].as_str().unwrap_or("no code is there")),
                };
                report += &format!("\nThe breakpoint at {}:{} {note}", surroundings.shorten(&path), wanted.line);
            }
        }
        Ok(report)
    }

    /// Asks the adapter to end the program, and then stops both.
    pub async fn end(&self) -> Result<(), Error> {
        let _ = timeout(DISCONNECT_WAIT, self.client.request("disconnect", json!({"terminateDebuggee": true}))).await;
        self.client.process.stop().await
    }

    async fn resume(&self, command: &'static str) -> Result<(), Error> {
        let (stop, thread) = self.present_stop().await?;
        self.client.set_stop(None);
        if let Err(error) = self.client.request(command, json!({"threadId": thread})).await {
            self.client.set_stop(Some(stop));
            return Err(error);
        }
        Ok(())
    }

    /// Waits until the program stops or ends, and describes that.
    async fn next_stop(&self, host: &dyn Host, request: &Request, mut deadline: Instant) -> Result<String, Error> {
        let mut advice = "`continue` waits longer, and `pause` stops it.";
        if request.action == Action::Pause {
            advice = "It is in a call or loop that the adapter cannot interrupt. `continue` waits longer, and `stop` ends it.";
            if request.timeout_seconds.is_none() {
                deadline = deadline.min(Instant::now() + PAUSE_WAIT);
            }
        }
        let stopped = self.client.until(|state| state.stop.is_some() || state.terminated);
        let Ok(stopped) = timeout_at(deadline, stopped).await else {
            return Ok(format!("The program is still running. {advice}"));
        };
        let state = self.client.state();
        if self.dialect == Dialect::Gdb {
            self.client.drain_gdb_output().await;
        }
        match (state.exit_code, state.terminated) {
            (Some(code), _) => Ok(format!("The program exited with code {code}. The debug session is over.")),
            (None, true) => Ok("The program ended. The debug session is over.".to_owned()),
            (None, false) => {
                stopped?;
                let reason = self.present_stop().await?.0.reason;
                self.view(host).await?.describe_stop(&reason).await
            }
        }
    }

    /// Returns the present stop and its thread, and fails while the program runs.
    async fn present_stop(&self) -> Result<(Stop, i64), Error> {
        let running = || Error::failed("the program is running; `pause` it, or wait for a stop with `continue`");
        let stop = self.client.state().stop.ok_or_else(running)?;
        match stop.thread {
            Some(thread) => Ok((stop, thread)),
            None => Ok((stop, self.any_thread().await?)),
        }
    }

    async fn any_thread(&self) -> Result<i64, Error> {
        let body = self.client.request("threads", json!({})).await?;
        body["threads"][0]["id"].as_i64().ok_or_else(|| Error::failed("the program has no thread yet; try again"))
    }

    async fn view(&self, host: &dyn Host) -> Result<View<'_>, Error> {
        let thread = self.present_stop().await?.1;
        Ok(View { client: &self.client, thread, surroundings: host.surroundings(), masker: host.masker() })
    }
}

fn condition(breakpoint: &Breakpoint) -> Option<&str> {
    breakpoint.condition.as_deref().filter(|condition| !condition.trim().is_empty())
}
