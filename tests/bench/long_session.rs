//! Times a restart, `diff` and `checkpoints` in a session of thousands of steps, against short sessions.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use grinta_harness::Running;
use grinta_harness::model::{Entry, ModelServer, Reply};

use crate::contender::Contender;
use crate::samples::Samples;

const STEPS: usize = if cfg!(debug_assertions) { 100 } else { 5000 };
const RESULT_BYTES: usize = 30_000;
/// The window, which is full after a dozen results.
const CONTEXT_TOKENS: usize = 128_000;
/// The long session goes on until its request is this large, which is about the average between two compactions.
const REQUEST_BYTES: usize = 250_000;
const ROUNDS: usize = if cfg!(debug_assertions) { 3 } else { 15 };
/// The command that is running when the daemon is killed.
const COMMAND: &str = "sleep 300";

pub fn run() {
    let mut subjects = [
        Subject::new("long", STEPS, REQUEST_BYTES),
        Subject::new("short, with a like request", 1, REQUEST_BYTES),
        Subject::new("one step", 1, 0),
    ];
    compare("from a new daemon to the next request", &mut subjects, Subject::restart);
    for command in ["diff", "checkpoints"] {
        compare(&format!("`{command}`"), &mut subjects, |subject| subject.time(command));
    }
}

/// Takes turns between the subjects, and reports the first against each of the others.
fn compare(what: &str, subjects: &mut [Subject; 3], measure: impl Fn(&mut Subject) -> Duration) {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| subjects.each_mut().map(&measure)).collect();
    println!("  {what}");
    let [long, short, single] = [0, 1, 2].map(|index| {
        let samples: Samples = rounds.iter().map(|round| round[index]).collect();
        samples.report(&format!("  {}", subjects[index].name));
        samples.median()
    });
    println!("    ratio {:.2}, and {:.2} to one step", long.div_duration_f64(short), long.div_duration_f64(single));
}

/// A finished session, with a daemon and a model of its own.
struct Subject {
    name: &'static str,
    id: String,
    /// When each request that ends a turn came, and its size.
    endings: mpsc::Receiver<(Instant, usize)>,
    daemon: Option<Running>,
    _server: ModelServer,
    grinta: Contender,
}

impl Subject {
    /// Runs a turn of at least `steps` steps, until its request has `request_bytes`. Each step changes a file, and so
    /// has a checkpoint.
    fn new(name: &'static str, steps: usize, request_bytes: usize) -> Self {
        let grinta = Contender::new(None);
        let world = &grinta.world;
        world.config(&format!("[model]\ncontext_tokens = {CONTEXT_TOKENS}\n"));
        let line = "test parser::tests::a_line_like_those_that_a_build_prints has passed, as it always does\n";
        world.write("output", line.repeat(RESULT_BYTES / line.len()));
        // As in a real workspace, the store then has too little garbage to be rewritten often.
        let mut noise = vec![0; 4 << 20];
        fastrand::fill(&mut noise);
        world.write("assets", noise);

        let (ended, endings) = mpsc::channel();
        let mut given = 0;
        let mut has_worked = false;
        let server = grinta.respond(move |request| {
            let is_near_size = (request_bytes..request_bytes + 2 * RESULT_BYTES).contains(&request.text.len());
            if request.tools().is_empty() {
                Reply::text("The tests were run many times, and they pass. ".repeat(40))
            } else if !has_worked && (given < steps || !is_near_size) {
                given += 1;
                Reply::shell(format!("echo {given} | tee count; cat output"))
            } else if request.entries.last() == Some(&Entry::User("Wait.".into())) {
                Reply::shell(COMMAND)
            } else {
                has_worked = true;
                ended.send((request.received, request.text.len())).unwrap();
                Reply::text("Done.")
            }
        });
        let daemon = Some(world.serve());
        let began = Instant::now();
        let session = world.start(["--autonomy", "full", "Count."]);
        let (_, bytes) = endings.recv().unwrap();
        session.wait().exits(0);
        let megabytes = session.journal().metadata().unwrap().len() as f64 / 1e6;
        println!(
            "  {name}: a journal of {megabytes:.1} MB in {:.1?}, a request of {} kB",
            began.elapsed(),
            bytes / 1000
        );
        Self { name, id: session.id.clone(), endings, daemon, _server: server, grinta }
    }

    /// Kills the daemon during a command, and returns the time from the start of the next to its first request.
    fn restart(&mut self) -> Duration {
        let world = &self.grinta.world;
        let session = world.session(&self.id);
        session.send("Wait.");
        world.wait_for_process(COMMAND);
        self.daemon.take().unwrap().kill();

        let began = Instant::now();
        self.daemon = Some(world.serve());
        let (asked, _) = self.endings.recv().unwrap();
        session.wait().exits(0);
        asked - began
    }

    /// Times a command on the finished session. It has no actor, so each command opens it anew.
    fn time(&self, command: &str) -> Duration {
        let mut command = self.grinta.world.session(&self.id).grinta(command).command();
        let began = Instant::now();
        assert!(command.output().unwrap().status.success());
        began.elapsed()
    }
}
