//! Starting effects. Each runs as a task and answers with an input.

use grinta_engine::conversation::ToolCall;
use grinta_engine::{CallId, CallResult, CallStatus, Effect, Input};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::task::panic_if_provoked;
use super::{Actor, model, recovery};
use crate::command::CommandDriver;
use crate::tools::{self, Call};

impl Actor {
    /// Starts what the journal allows, and says whether the engine was given more to decide.
    pub(super) fn start_effects(&mut self) -> bool {
        let mut answers = Vec::new();
        let mut held: Vec<Effect> = Vec::new();
        for effect in std::mem::take(&mut self.effects) {
            let waits =
                self.disk_error.is_some() && effect.writes() || self.journal.is_backlog_full() && !effect.winds_down();
            match effect {
                // A user can end a turn on a full disk.
                Effect::Checkpoint(_) if waits && self.session.is_ending() => {
                    answers.push(Input::Checkpointed(Err("the disk refuses writes".to_owned())));
                }
                _ if waits => held.push(effect),
                Effect::CancelModel => {
                    held.retain(|effect| {
                        !matches!(effect, Effect::RequestModel { .. } | Effect::RequestSummary { .. })
                    });
                    self.model_request.take().inspect(|request| request.abort());
                }
                Effect::CancelCall { action } => {
                    let is_call =
                        |effect: &mut Effect| matches!(effect, Effect::RunCall { action: of, .. } if *of == action);
                    if held.extract_if(.., is_call).count() > 0 {
                        let text = "This call never started: it was waiting for the session's journal to be written.";
                        answers.push(Input::CallReturned {
                            action,
                            result: CallResult::new(CallStatus::NotStarted, text),
                        });
                    }
                    self.calls.get(&action).inspect(|cancel| cancel.cancel());
                }
                Effect::RequestModel { request } => {
                    let answer = model::request(self.context.clone(), &self.session);
                    self.model_request =
                        Some(self.spawn(async move { Input::ModelAnswered { request, answer: answer.await } }));
                }
                Effect::RequestSummary { request, transcript } => {
                    let answer = model::summary(self.context.clone(), self.session.settings().clone(), transcript);
                    self.model_request =
                        Some(self.spawn(async move { Input::ModelAnswered { request, answer: answer.await } }));
                }
                Effect::Agent(effect) => answers.extend(self.drive_agent(effect, &mut held)),

                Effect::RunCall { action, mut call, read_only } => {
                    call.arguments = self.context.secrets.exact_arguments(&call);
                    match self.context.tools.check_placeholders(&call.name, &call.arguments, read_only) {
                        Ok(()) => self.run_call(action, call),
                        Err(advice) => answers
                            .push(Input::CallReturned { action, result: CallResult::new(CallStatus::Failed, advice) }),
                    }
                }
                Effect::Judge { judgement, call } => {
                    self.spawn(self.judge(judgement, call));
                }
                Effect::Checkpoint(occasion) => self.take_checkpoint(occasion),
                Effect::DriveCommand { adopt } => self.command_driver().drive(adopt),
                Effect::Reap { force } => {
                    let context = self.context.clone();
                    self.spawn(async move { Input::Reaped(recovery::reap(&context, force).await) });
                }
            }
        }
        self.effects = held;
        let more = !answers.is_empty();
        answers.into_iter().for_each(|answer| self.tell(answer));
        more
    }

    fn command_driver(&self) -> CommandDriver {
        let context = &self.context;
        CommandDriver {
            workspace: context.workspace.clone(),
            layout: context.handle.shared.layout.clone(),
            secrets: context.secrets.clone(),
            reporter: context.reporter.clone(),
            launcher: context.launcher.clone(),
        }
    }

    pub(super) fn open_call(&mut self, action: CallId, arguments: String) -> Call {
        let cancel = CancellationToken::new();
        self.calls.insert(action, cancel.clone());
        let judged = self.session.actions().get(&action).and_then(|open| open.assessment.as_ref());
        let title = judged.map(|assessment| assessment.title.clone()).unwrap_or_default();
        Call { action, arguments, title, context: self.context.tools.clone(), cancel }
    }

    fn run_call(&mut self, action: CallId, ToolCall { name, arguments, .. }: ToolCall) {
        panic_if_provoked("actor", &arguments);
        let call = self.open_call(action, arguments);
        let (checkpoints, cancel, marks) =
            (self.context.checkpoints.clone(), call.cancel.clone(), self.marks_before(action));
        self.spawn(async move {
            panic_if_provoked("tool", &call.arguments);
            let mut result = tools::run(&name, call).await;
            if let Some(marks) = marks {
                cancel.run_until_cancelled(checkpoints.warn_of_blast(marks, &mut result)).await;
            }
            Input::CallReturned { action, result }
        });
    }

    /// The answer goes through the mailbox, behind whatever the task posted while it ran.
    pub(super) fn spawn(&mut self, task: impl Future<Output = Input> + Send + 'static) -> AbortHandle {
        let context = self.context.clone();
        self.tasks.spawn(async move { context.reporter.post(task.await) }.in_current_span())
    }
}
