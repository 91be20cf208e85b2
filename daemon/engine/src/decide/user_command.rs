//! Running a shell command of the user's own.
//!
//! Invariant: it is a call like any other from its checkpoint on, so it is journalled before it starts and is never run
//! twice. Only policy and the guards are left out, since those are for what a model asks.

use grinta_policy::{Decision, Level};

use super::Decider;
use crate::conversation::ToolCall;
use crate::event::TurnOutcome;
use crate::session::CommandProgress;
use crate::{Assessment, CallKind, Event, Rejection};

/// The user is there to interrupt it, so the command is stopped only after a day.
const TIMEOUT_MS: u64 = 24 * 3_600_000;

impl Decider<'_> {
    pub(super) fn queue_command(
        &mut self,
        command: String,
        call: ToolCall,
        key: Option<String>,
    ) -> Result<(), Rejection> {
        if key.as_ref().is_some_and(|key| self.session.message_with_key(key).is_some()) {
            return Ok(());
        }
        self.require_no_work()?;
        self.emit(Event::CommandQueued { action: self.session.calls.next_id(), command, call, key });
        Ok(())
    }

    /// Takes the user's command as far as it can go, and returns whether the turn is still that command's alone.
    pub(super) fn run_user_command(&mut self) -> bool {
        let Some(own) = self.session.user_command.clone() else { return false };
        let assessment = Assessment {
            kind: CallKind::Execute,
            timeout_ms: TIMEOUT_MS,
            ..Assessment::new(own.command, Level::Ordinary, Decision::Run)
        };
        match own.stage {
            CommandProgress::Queued => {
                self.reserve_call_number(own.id);
                self.emit(Event::CallRequested { action: own.id, tool: own.call.name, assessment });
            }
            CommandProgress::Open if self.session.calls[own.id].is_started() => {}
            CommandProgress::Open => self.start_when_ready(own.id, &assessment),
            CommandProgress::Over if own.is_followed && self.session.inbox.has_user_message() => return false,
            CommandProgress::Over => self.end(TurnOutcome::Finished, None, None),
        }
        true
    }
}
