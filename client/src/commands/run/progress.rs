//! A turn's progress on stderr: lasting lines and, on a terminal, one line that is redrawn in place.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use clap::builder::styling::Style;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Event, TurnEnded, TurnOutcome};
use tokio::time::{Interval, MissedTickBehavior, interval};

use crate::connection::RETURN_WAIT;
use crate::follow::Update;
use crate::story::Story;
use crate::{output, text};

const FRAME: Duration = Duration::from_millis(125);
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// No terminal shows more of a streamed line than this.
const STREAMED_BYTES: usize = 2048;

pub struct Progress {
    /// Unset where stdout carries the events as JSON.
    narrating: bool,
    live: bool,
    drawn: bool,
    frames: Interval,
    began: Instant,
    story: Story,
    running: BTreeSet<u64>,
    /// The latest line that the model or a call has streamed.
    streamed: String,
    retry_at_ms: Option<i64>,
    lost: bool,
    recovering: bool,
    /// The model's last words. They belong on stdout alone if they turn out to be the answer.
    withheld: String,
    steps: u64,
    cost: Option<f64>,
}

impl Progress {
    pub fn new(narrating: bool) -> Self {
        let mut frames = interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            narrating,
            live: narrating && output::is_capable(&io::stderr()),
            drawn: false,
            frames,
            began: Instant::now(),
            story: Story::default(),
            running: BTreeSet::new(),
            streamed: String::new(),
            retry_at_ms: None,
            lost: false,
            recovering: false,
            withheld: String::new(),
            steps: 0,
            cost: Some(0.0),
        }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    pub fn connection(&mut self, update: &Update) {
        self.lost = *update == Update::Lost;
        self.streamed.clear();
        self.flush();
        self.say(output::NOTABLE, &update.remark(RETURN_WAIT));
    }

    pub fn event(&mut self, event: &Event) {
        let Some(kind) = event.kind.as_ref().filter(|_| self.narrating) else { return };
        match kind {
            Kind::TextDelta(delta) | Kind::ReasoningDelta(delta) => return self.stream(&delta.text),
            Kind::OutputDelta(delta) => return self.stream(&delta.text),
            Kind::Progress(progress) => return self.stream(&format!("\n{}", progress.text)),
            Kind::ModelReplied(reply) => {
                self.flush();
                self.withheld = reply.text.trim().to_owned();
                self.steps += 1;
                self.cost = self.cost.zip(reply.cost).map(|(sum, cost)| sum + cost);
            }
            Kind::ModelFailed(failure) => self.retry_at_ms = failure.retry_at_ms,
            Kind::CallRequested(_) | Kind::MessageDelivered(_) => self.flush(),
            Kind::CallStarted(call) => {
                self.running.insert(call.action);
                // With no live line, a slow call would otherwise look like silence.
                if !self.live {
                    self.say(output::DIM, &format!("→ {}", self.story.call(call.action)));
                }
            }
            Kind::CallFinished(result) => _ = self.running.remove(&result.action),
            Kind::RunnerLost(_) => self.recovering = true,
            Kind::Resumed(_) => self.recovering = false,
            _ => {}
        }
        self.streamed.clear();
        // After a loss, the proof is news even if nothing had to be stopped.
        let news = self.recovering && matches!(kind, Kind::ProofObtained(_));
        if let Some(passage) = self.story.tell(event).filter(|passage| news || !passage.aside) {
            self.say(passage.style, &passage.words);
        }
    }

    pub fn finish(&mut self, end: &TurnEnded) {
        if end.outcome() != TurnOutcome::Finished {
            return self.flush();
        }
        if end.answer.contains(&self.withheld) {
            self.withheld.clear();
        }
        self.flush();
        if self.narrating {
            let (took, steps) = (self.elapsed(), text::count(self.steps, "step"));
            let cost = self.cost.filter(|cost| *cost > 0.0).map(|cost| format!(" · {}", text::money(Some(cost))));
            self.say(output::DIM, &format!("finished in {took} · {steps}{}", cost.unwrap_or_default()));
        }
    }

    /// Shows the words that were withheld, and leaves the cursor on an empty line.
    pub fn flush(&mut self) {
        match std::mem::take(&mut self.withheld) {
            words if words.is_empty() => self.clear(),
            words => self.say(output::PLAIN, &words),
        }
    }

    pub fn say(&mut self, style: Style, words: &str) {
        self.clear();
        output::styled_note(style, words);
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            output::raw_stderr("\r\x1b[K");
        }
    }

    /// Redraws the live line when its next frame is due. It is safe to cancel.
    pub async fn tick(&mut self) {
        self.frames.tick().await;
        let wait = self.retry_at_ms.and_then(|at| u64::try_from(at - text::now_ms()).ok());
        let activity = match (self.running.first(), wait) {
            _ if self.lost => "waiting for the daemon".to_owned(),
            (Some(action), _) => self.story.call(*action),
            (None, Some(wait)) => format!("trying again in {}", text::duration(wait.next_multiple_of(1000))),
            (None, None) => "working".to_owned(),
        };
        let spinner = SPINNER[(self.began.elapsed().as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
        let mut line = format!("{spinner} {} {activity}", self.elapsed());
        if !self.streamed.trim().is_empty() {
            line = format!("{line} · {}", text::one_line(self.streamed.trim()));
        }
        // A line that reached the last column could wrap, and would then never be erased.
        let stderr = io::stderr();
        let line = text::clip(&line, output::width(&stderr).unwrap_or(80) - 1);
        output::raw_stderr(&format!("\r{}\x1b[K", output::paint(&stderr, output::DIM, &line)));
        self.drawn = true;
    }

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
