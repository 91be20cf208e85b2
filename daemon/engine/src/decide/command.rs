//! A plain command: one turn, which only the daemon that created the session may start. A later
//! daemon adopts the command or reports its loss, and never runs it again.

use super::Decider;
use crate::event::{Ending, Problem, Runner, TurnOutcome};
use crate::{CommandNews, Driver, Effect, Event, Input, Reason, Session};

/// How far this daemon has come with the command.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    Unstarted,
    /// The host is starting or adopting it, so a proof made now could be overtaken.
    Starting,
    Running,
    Over,
}

impl Session {
    pub(super) fn is_command(&self) -> bool {
        matches!(self.spec.driver, Driver::Command(_))
    }

    /// The command's own line is its session's first message, and the last.
    pub(super) fn refuses_to_run_again(&self) -> bool {
        self.is_command() && (self.turns > 0 || self.in_flight.command != Stage::Unstarted)
    }
}

impl Decider<'_> {
    pub(super) fn run_command(&mut self) {
        self.deliver_messages();
        let in_flight = &mut self.session.in_flight;
        if in_flight.command == Stage::Unstarted && in_flight.checkpoint.is_none() {
            in_flight.command = Stage::Starting;
            self.effect(Effect::DriveCommand { adopt: false });
        }
    }

    /// Returns whether the command may still be running, so that nothing is to be reaped yet.
    pub(super) fn adopt_command(&mut self) -> bool {
        if !self.session.is_command() {
            return false;
        }
        self.session.in_flight.command = Stage::Over;
        if self.session.turns == 0 {
            self.start_turn();
        }
        let live = self.session.turn_goes_on();
        if live {
            self.session.in_flight.command = Stage::Starting;
            self.effect(Effect::DriveCommand { adopt: true });
        }
        live
    }

    /// A command cannot be resumed, so an interrupt or a shutdown ends it for good.
    pub(super) fn end_command(&mut self, cause: &Input) {
        let shutdown = matches!(cause, Input::Suspend);
        if self.session.turn_goes_on() {
            let (outcome, reason) = match shutdown {
                true => (TurnOutcome::Stopped, None),
                false => (TurnOutcome::Interrupted, Some(Reason::Interrupted)),
            };
            let problem = shutdown.then(|| Problem {
                message: "the command was stopped, because the daemon was".to_owned(),
                hint: Some("`grinta daemon restart` leaves commands running".to_owned()),
            });
            self.emit(Event::Ending(Ending { outcome, reason, problem, reap: true, exit_code: None }));
        }
        if shutdown {
            self.suspend();
        }
    }

    pub(super) fn command_news(&mut self, news: CommandNews) {
        self.session.in_flight.command = if news == CommandNews::Running { Stage::Running } else { Stage::Over };
        if !self.session.turn_goes_on() {
            return;
        }
        let ended = |exit_code, outcome, reason, problem| {
            let reap = !self.session.spec.keep_alive || outcome == TurnOutcome::Failed;
            Ending { outcome, reason, problem, reap, exit_code }
        };
        let ending = match news {
            CommandNews::Running => return,
            CommandNews::Exited { exit_code: 0, .. } => ended(Some(0), TurnOutcome::Finished, None, None),
            CommandNews::Exited { exit_code, how } => {
                let problem = Problem { message: format!("the command failed: {how}"), hint: None };
                ended(Some(exit_code), TurnOutcome::Failed, Some(Reason::CommandFailed), Some(problem))
            }
            CommandNews::NotStarted { exit_code, problem } => {
                ended(Some(exit_code), TurnOutcome::Failed, Some(Reason::CommandNotStarted), Some(problem))
            }
            CommandNews::Lost => {
                let problem = Problem {
                    message: "the command was cut short, and its outcome is unknown".to_owned(),
                    hint: Some("it is never run a second time; check what it did before you run it again".to_owned()),
                };
                let ending = ended(None, TurnOutcome::Failed, Some(Reason::RunnerProcessExited), Some(problem));
                // The end comes first, so that no prefix of these events is a turn that could resume.
                self.emit(Event::Ending(ending));
                let detail = "the command's keeper is gone".to_owned();
                return self.emit(Event::RunnerLost { runner: Runner::Keeper, detail, attempt: None });
            }
        };
        self.emit(Event::Ending(ending));
    }
}
