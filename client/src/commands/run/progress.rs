//! A turn's progress on stderr: lasting lines and, on a terminal, one line that is redrawn in place.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use clap::builder::styling::Style;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{CheckVerdict, Event, ModelFailed, TurnEnded, TurnOutcome};
use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::describe::{self, EventDescriber};
use crate::follow::Update;
use crate::{output, text};

/// How often the live line is redrawn.
const FRAME: Duration = Duration::from_millis(125);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// How much of a streamed line is kept. No terminal is wide enough to show more.
const STREAMED_BYTES: usize = 2048;

/// Prints the events of one turn as they come.
pub struct Progress {
    /// Whether events are described at all. They are not where stdout carries them as JSON.
    describing: bool,
    /// Whether stderr is a terminal, and so gets the live line.
    live: bool,
    /// Whether the live line is on the screen now.
    drawn: bool,
    frames: Interval,
    began: Instant,
    /// When the turn started and ended, which may be long before this client began.
    started_ms: Option<i64>,
    ended_ms: Option<i64>,
    describer: EventDescriber,
    /// The numbers of the calls that have started and not finished.
    running: BTreeSet<u64>,
    /// The check that is running, in words.
    check: Option<String>,
    /// The latest line that the model or a call has streamed.
    streamed: String,
    /// When a failed model request will be sent again.
    retry_at_ms: Option<i64>,
    /// The server's words, while an outage is waited out.
    outage: Option<String>,
    daemon_lost: bool,
    /// Whether something that ran the session has died, and the turn has not yet resumed.
    recovering: bool,
    /// The model's latest text, not yet printed. If it turns out to be the answer, it goes to stdout alone.
    withheld: String,
    steps: u64,
    /// The turn's cost in dollars, or `None` once any request had no price.
    cost: Option<f64>,
}

impl Progress {
    pub fn new(describing: bool) -> Self {
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            describing,
            live: describing && output::is_capable(&io::stderr()),
            drawn: false,
            frames,
            began: Instant::now(),
            started_ms: None,
            ended_ms: None,
            describer: EventDescriber::default(),
            running: BTreeSet::new(),
            check: None,
            streamed: String::new(),
            retry_at_ms: None,
            outage: None,
            daemon_lost: false,
            recovering: false,
            withheld: String::new(),
            steps: 0,
            cost: Some(0.0),
        }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    /// Reports that the daemon is gone or back, or that it lost events.
    pub fn connection_changed(&mut self, update: &Update) {
        self.daemon_lost = *update == Update::Lost;
        self.streamed.clear();
        self.flush();
        self.say(output::NOTABLE, &update.notice());
    }

    /// Prints an event, or puts it on the live line.
    pub fn event(&mut self, event: &Event) {
        let Some(kind) = event.kind.as_ref().filter(|_| self.describing) else { return };
        match kind {
            Kind::TurnStarted(_) => self.started_ms = self.started_ms.or(Some(event.time_ms)),
            Kind::TurnEnded(_) => self.ended_ms = Some(event.time_ms),
            Kind::TextDelta(delta) | Kind::ReasoningDelta(delta) => return self.stream(&delta.text),
            Kind::OutputDelta(delta) => return self.stream(&delta.text),
            Kind::Progress(progress) => return self.stream(&format!("\n{}", progress.text)),
            Kind::ModelReplied(reply) => {
                self.flush();
                self.withheld = reply.text.trim().to_owned();
                self.steps += 1;
                self.add_cost(reply.cost);
                self.end_wait();
            }
            Kind::Compacted(compacted) => {
                self.add_cost(compacted.cost);
                self.end_wait();
            }
            Kind::ModelFailed(failure) => self.note_failure(failure),
            Kind::CallRequested(_) | Kind::MessageDelivered(_) => {
                self.check = None;
                self.flush();
            }
            Kind::CallStarted(call) => {
                self.running.insert(call.action);
                // With no live line, a slow call would otherwise look like silence.
                if !self.live {
                    self.say(output::DIM, &format!("→ {}", self.describer.call_name(call.action)));
                }
            }
            Kind::CallFinished(result) => {
                self.running.remove(&result.action);
            }
            Kind::CheckStarted(started) => {
                self.check = Some(describe::check::started(started));
                if !self.live {
                    self.say(output::DIM, &format!("→ {}", describe::check::started(started)));
                }
            }
            Kind::CheckFinished(run) => {
                self.check = None;
                // The model's last words were not its answer after all.
                if run.verdict() != CheckVerdict::Passed {
                    self.flush();
                }
            }
            Kind::RunnerLost(_) => self.recovering = true,
            Kind::Resumed(_) => self.recovering = false,
            _ => {}
        }
        self.streamed.clear();

        // After a loss, the proof is news even if nothing had to be stopped.
        let news = self.recovering && matches!(kind, Kind::ProofObtained(_));
        if let Some(description) = self.describer.describe(event).filter(|description| news || !description.minor) {
            self.say(description.style, &description.text);
        }
    }

    fn note_failure(&mut self, failure: &ModelFailed) {
        self.retry_at_ms = failure.retry_at_ms;
        if failure.usage.is_some() {
            self.add_cost(failure.cost);
        }
        if failure.outage_until_ms.is_some() && self.outage.replace(failure.message.clone()).is_none() {
            self.say(output::NOTABLE, &format!("! {}", failure.message));
        }
    }

    /// Notes that the model has answered, and says so if that ends an outage.
    fn end_wait(&mut self) {
        self.retry_at_ms = None;
        if self.outage.take().is_some() {
            self.say(output::GOOD, "the model's server answers again");
        }
    }

    fn add_cost(&mut self, dollars: Option<f64>) {
        self.cost = self.cost.zip(dollars).map(|(sum, dollars)| sum + dollars);
    }

    /// Prints the withheld text unless it is the answer, and the closing line of a turn that finished.
    pub fn finish(&mut self, end: &TurnEnded) {
        if end.outcome() != TurnOutcome::Finished {
            return self.flush();
        }
        if end.answer.contains(&self.withheld) {
            self.withheld.clear();
        }
        self.flush();
        if self.describing {
            let took_ms = self.started_ms.zip(self.ended_ms).and_then(|(start, end)| u64::try_from(end - start).ok());
            let took = took_ms.map_or_else(|| self.elapsed(), text::duration);
            let steps = text::count(self.steps, "step");
            let cost = self.cost.filter(|cost| *cost > 0.0).map(|cost| format!(" · {}", text::money(Some(cost))));
            let line = format!("finished in {took} · {steps}{}", cost.unwrap_or_default());
            match describe::doubt(end) {
                Some(doubt) => self.say(output::NOTABLE, &format!("{line} · {doubt}")),
                None => self.say(output::DIM, &line),
            }
        }
    }

    /// Prints the withheld text, and leaves the cursor on an empty line.
    pub fn flush(&mut self) {
        let withheld = std::mem::take(&mut self.withheld);
        if withheld.is_empty() {
            self.clear();
        } else {
            self.say(output::PLAIN, &withheld);
        }
    }

    /// Prints a lasting line in place of the live one.
    pub fn say(&mut self, style: Style, words: &str) {
        self.clear();
        output::styled_note(style, words);
    }

    /// Erases the live line.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            output::raw_stderr(output::CLEAR_LINE);
        }
    }

    /// Redraws the live line when its next frame is due. It is safe to cancel.
    pub async fn tick(&mut self) {
        self.frames.tick().await;
        let wait = self.retry_at_ms.and_then(|at| u64::try_from(at - text::now_ms()).ok());
        let activity = match (self.running.first(), wait) {
            _ if self.daemon_lost => "waiting for the daemon".to_owned(),
            (Some(call), _) => self.describer.call_name(*call),
            (None, Some(wait)) => format!("trying again in {}", text::duration(wait.next_multiple_of(1000))),
            (None, None) => self.check.clone().unwrap_or_else(|| "working".to_owned()),
        };
        let spinner = SPINNER[(self.began.elapsed().as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let mut line = format!("{spinner} {} {activity}", self.elapsed());
        let streamed = Some(self.streamed.trim()).filter(|streamed| !streamed.is_empty());
        if let Some(detail) = streamed.or(self.outage.as_deref()) {
            line = format!("{line} · {}", text::one_line(detail));
        }

        // A line that reached the last column could wrap, and would then never be erased.
        let stderr = io::stderr();
        let line = text::clip(&line, output::width(&stderr).unwrap_or(80) - 1);
        output::raw_stderr(&format!("\r{}\x1b[K", output::paint(&stderr, output::DIM, &line)));
        self.drawn = true;
    }

    /// Adds streamed text, and keeps only its last line that is not blank.
    fn stream(&mut self, delta: &str) {
        self.streamed.push_str(delta);
        let start = self.streamed.trim_end().rfind(['\n', '\r']).map_or(0, |end| end + 1);
        self.streamed.drain(..start);
        self.streamed.truncate(self.streamed.floor_char_boundary(STREAMED_BYTES));
        if delta.ends_with('\n') && !self.streamed.ends_with('\n') {
            self.streamed.push('\n');
        }
    }

    fn elapsed(&self) -> String {
        text::duration(self.began.elapsed().as_millis() as u64)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
