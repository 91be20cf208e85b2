//! Runs Grinta or a rival in a world of its own, on commands that a scripted model server gives it.

use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use grinta_harness::model::{ModelServer, Protocol, Reply, Request};
use grinta_harness::{Agent, Invocation, Process, World, world};

/// One of the programs that are compared, with its world.
pub struct Contender {
    /// The other maker's agent, or `None` for Grinta's own loop.
    pub rival: Option<Agent>,
    pub world: World,
    /// Whether the rival is run by Grinta, and not by itself.
    is_supervised: bool,
    /// What each turn's command line has beyond the usual.
    flags: &'static [&'static str],
}

/// What the server saw of one run.
pub struct Run {
    /// The time from the start of the program to its first request of any kind.
    pub start: Duration,
    pub steps: Vec<Step>,
}

/// One step, from the request that was answered with a command to the request that holds its output.
pub struct Step {
    pub time: Duration,
    /// The part of `time` in which the server read, checked and answered the request.
    pub in_server: Duration,
    pub request_bytes: usize,
}

/// One request as the model server saw it.
struct Arrival {
    at: Instant,
    answered: Instant,
    bytes: usize,
    /// Whether the request is part of the task. OpenCode also asks for a title.
    is_step: bool,
}

impl Contender {
    pub fn new(rival: Option<Agent>) -> Self {
        let world = world!();
        world.set_env(Protocol::Responses.key_variable(), "dummy");
        // No one compacts, so that every request holds the whole conversation.
        world.config("[model]\ncontext_tokens = 1000000\n");
        Self { rival, world, is_supervised: false, flags: &[] }
    }

    /// Returns a contender that is `rival` under Grinta.
    pub fn supervised(rival: Agent) -> Self {
        Self { is_supervised: true, ..Self::new(Some(rival)) }
    }

    pub fn with_flags(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.rival.map_or("grinta", Agent::name)
    }

    /// Makes `script` the contender's model. Grinta is given the protocol that Codex speaks.
    #[must_use = "the server stops when it is dropped"]
    pub fn respond(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) -> ModelServer {
        let server = ModelServer::respond(script).forget_requests();
        match self.rival {
            Some(rival) => rival.install(&self.world, &server.url()),
            None => self.world.use_model(Protocol::Responses.model(), &server.url()),
        }
        server
    }

    /// Prepares one headless turn, with no questions, and with no sandbox unless the flags ask for one.
    pub fn turn(&self) -> Invocation<'_> {
        let arguments: &[&str] = match self.rival {
            None => &["run", "--json", "--autonomy", "full"],
            Some(rival) if self.is_supervised => &["run", "--json", "--autonomy", "full", "--agent", rival.name()],
            Some(Agent::Codex) => &["exec", "--json", "--skip-git-repo-check"],
            Some(Agent::OpenCode) => &["run", "--format", "json"],
            Some(Agent::Claude) => &["--allowedTools=Bash", "--output-format", "stream-json", "--verbose", "--print"],
            Some(Agent::Gemini) => unreachable!("Gemini CLI has no native program to measure"),
        };
        self.world.program(&self.programs()[0]).args(arguments).args(self.flags).args(["Count."])
    }

    /// Runs a turn of `steps` commands. Command `n` must print [`output`] of `n`, which the next
    /// request must hold.
    pub fn run(&self, steps: usize, command: impl Fn(usize) -> String + Send + 'static) -> Run {
        let rival = self.rival;
        let (arrived, arrivals) = mpsc::channel();
        let mut given = 0;
        let server = self.respond(move |request| {
            let is_step = !rival.is_some_and(|rival| rival.is_aside(request));
            let reply = if is_step {
                assert!(given == 0 || request.last_result().text.contains(&output(given)), "step {given} is missing");
                given += 1;
                match rival {
                    _ if given > steps => Reply::text("Done."),
                    Some(rival) => rival.shell(&command(given)),
                    None => Reply::shell(command(given)),
                }
            } else {
                Reply::text("A title")
            };
            let at = request.received;
            let bytes = request.text.len();
            arrived.send(Arrival { at, answered: Instant::now(), bytes, is_step }).unwrap();
            reply
        });
        let turn = self.turn();
        let began = Instant::now();
        let mut turn = turn.spawn();
        // This wait has no deadline, since a rival's turn in a large workspace can take minutes.
        while turn.is_alive() {
            std::thread::sleep(Duration::from_millis(20));
        }
        turn.wait().exits(0).stdout_has("Done.");
        assert_eq!(server.rejections(), [""; 0]);

        let mut arrivals: Vec<Arrival> = arrivals.try_iter().collect();
        let start = arrivals[0].at - began;
        arrivals.retain(|arrival| arrival.is_step);
        assert_eq!(arrivals.len(), steps + 1);
        let step = |[this, next]: &[Arrival; 2]| Step {
            time: next.at - this.at,
            in_server: this.answered - this.at,
            request_bytes: next.bytes,
        };
        Run { start, steps: arrivals.array_windows().map(step).collect() }
    }

    /// Returns the contender's own live processes, without the commands that they run.
    pub fn processes(&self) -> Vec<Process> {
        let programs = self.programs();
        let mut processes = self.world.processes();
        processes.retain(|process| {
            std::fs::read_link(format!("/proc/{}/exe", process.pid)).is_ok_and(|exe| programs.contains(&exe))
        });
        processes
    }

    /// Stops the daemon, so that the next turn starts from cold.
    pub fn stop_daemon(&self) {
        self.world.grinta(["daemon", "stop"]).ok();
        self.world.wait_for_no_processes();
    }

    fn programs(&self) -> Vec<PathBuf> {
        match self.rival {
            Some(rival) if !self.is_supervised => vec![rival.native_program()],
            _ => [&self.world.grinta, &self.world.grintad].map(|path| path.canonicalize().unwrap()).into(),
        }
    }
}

impl Run {
    /// Returns the mean of `part` over the steps. Unlike a median, it counts a step that stalls in full.
    pub fn mean(&self, part: fn(&Step) -> Duration) -> Duration {
        self.steps.iter().map(part).sum::<Duration>() / self.steps.len() as u32
    }
}

/// Returns the text that a step's command must print. Each differs, or the guard against loops would end the turn.
pub fn output(step: usize) -> String {
    format!("step-{step}.")
}

pub fn echo(step: usize) -> String {
    format!("echo {}", output(step))
}
