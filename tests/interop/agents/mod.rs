//! The four real agents on the scripted model server, and `grinta acp` under a real client.

use std::fs;

use grinta_harness::model::{ModelServer, Reply, Request};
use grinta_harness::{Agent, Process, Session, World, again_offline, world};
use serde_json::Value;

/// Runs `test` again in a process whose only network is loopback. A test does nothing else.
fn offline(test: fn(Agent), program: Agent) {
    let Some(mut again) = again_offline() else { return test(program) };
    let inside = again.args(["--exact", std::thread::current().name().unwrap()]).output().expect("unshare");
    let said = String::from_utf8_lossy(&[inside.stdout, inside.stderr].concat()).into_owned();
    assert!(inside.status.success() && said.contains(" 1 passed"), "{said}");
}

/// Declares a module with one test of the function `$test` for each real agent.
macro_rules! on_every_agent {
    ($test:ident) => {
        mod $test {
            on_every_agent!($test, claude, Claude);
            on_every_agent!($test, codex, Codex);
            on_every_agent!($test, gemini, Gemini);
            on_every_agent!($test, opencode, OpenCode);
        }
    };
    ($test:ident, $name:ident, $agent:ident) => {
        #[test]
        fn $name() {
            $crate::agents::offline(super::$test, grinta_harness::Agent::$agent);
        }
    };
}

// These come after the macro, so that they can use it.
mod editor;
mod upgrade;

/// Makes a world where `program` is installed, and has a model that gives these replies.
fn prepare(program: Agent, replies: Vec<Reply>) -> (World, ModelServer) {
    let world = world!();
    let model = script(&world, program, replies);
    (world, model)
}

/// Installs `program` in `world`, with a model that gives these replies to the steps of its task.
fn script(world: &World, program: Agent, replies: Vec<Reply>) -> ModelServer {
    let mut replies = replies.into_iter();
    respond(world, program, move |_| {
        replies.next().unwrap_or_else(|| Reply::refusal(400, "the script has no reply left"))
    })
}

/// Installs `program` in `world`, with a model that asks `reply` about each step of its task.
fn respond(world: &World, program: Agent, mut reply: impl FnMut(&Request) -> Reply + Send + 'static) -> ModelServer {
    let model = ModelServer::respond(move |request| match program.is_aside(request) {
        true => Reply::text("A title"),
        false => reply(request),
    });
    program.install(world, &model.url());
    model
}

fn runs_a_command(program: Agent) {
    let (world, model) = prepare(program, vec![program.shell("touch made"), Reply::text("Done.")]);
    world.grinta(["run", "--agent", program.name(), "--autonomy", "full", "the task"]).ok().stdout_has("Done.");
    assert!(world.path("made").exists());
    assert_eq!(model.rejections(), [""; 0]);
}
on_every_agent!(runs_a_command);

fn members(session: &Session, kind: &str, member: &str) -> Vec<Value> {
    session.events_of(kind).iter().map(|event| event[member].clone()).collect()
}

fn asks_and_is_rewound(program: Agent) {
    let [approved, denied] = ["echo new >notes; echo written", "touch denied"];
    let calls = [
        program.shell("cat notes"),
        program.shell(approved),
        program.edit("notes".as_ref(), "new", "edited"),
        program.shell(denied),
    ];
    let (world, model) = prepare(program, calls.into_iter().chain([Reply::text("Done.")]).collect());
    world.write("notes", "old words\n");
    let session = world.start(["--agent", program.name(), "--autonomy", "conservative", "the task"]);
    for (asked, answer) in [(approved, "approve"), ("+edited", "approve"), (denied, "deny")] {
        session.wait().exits(3).stderr_has(asked);
        if asked == approved {
            world.grinta(["daemon", "restart"]).ok();
        }
        session.grinta(answer).ok();
    }
    session.wait().exits(0).stdout_has("Done.");
    world.assert_no_payloads();

    assert_eq!(members(&session, "call_finished", "status"), ["ok", "ok", "ok", "refused"]);
    assert_eq!(members(&session, "call_finished", "output")[..2], ["old words\n", "written\n"]);
    assert_eq!(session.events_of("agent_started").len(), 1, "the restart of the daemon reached the agent");
    assert!(session.show()["usage"]["input"].as_u64() > Some(0));
    assert_eq!(model.rejections(), [""; 0]);
    assert!(world.read("notes") == "edited\n" && !world.path("denied").exists());
    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert_eq!(world.read("notes"), "old words\n");
}

/// A call with an escaped job that keeps writing. It counts an earlier job that still lives as a second writer.
fn writer(program: Agent, run: u32) -> Reply {
    let job = "while :; do echo x >>written; sleep 1; done";
    program.shell(&format!(
        "for job in $(cat job-*); do test -e /proc/$job/exe && touch second-writer; done; \
         nohup setsid sh -c 'echo $$ >job-{run}; {job}' >/dev/null 2>&1 & echo $$ >call-{run}; sleep 301"
    ))
}

/// Waits for that call, and gives the process that Grinta started for the agent: for Codex, its launcher.
fn writing(world: &World, session: &Session, run: u32) -> Process {
    session.wait_for_event_where("call_started", |event| event["action"] == run);
    world.wait_for_pid(format!("job-{run}"));
    let ancestors =
        std::iter::successors(Some(world.wait_for_pid(format!("call-{run}"))), |child| Process::find(child.parent));
    let is_grinta = |process: &Process| {
        fs::read_link(format!("/proc/{}/exe", process.pid)).ok() == world.grintad.canonicalize().ok()
    };
    ancestors.take_while(|process| !is_grinta(process)).last().unwrap()
}

fn survives_kills(program: Agent) {
    let (world, model) = prepare(program, vec![writer(program, 1), writer(program, 2), Reply::text("Done.")]);
    let daemon = world.serve();
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "--keep-alive", "the first task"]);
    writing(&world, &session, 1).kill();
    writing(&world, &session, 2);
    daemon.kill();
    session.wait().exits(0).stdout_has("Done.");

    assert_eq!(members(&session, "runner_lost", "runner"), ["agent", "daemon"]);
    assert!(!world.processes().iter().any(|process| process.command.contains("sleep")), "{:#?}", world.processes());
    let conversations = members(&session, "agent_started", "agent_session");
    assert_eq!(conversations, [&conversations[0]; 3].map(Value::clone));
    let last = model.requests().into_iter().rfind(|request| !request.tools().is_empty()).unwrap();
    assert_eq!([count(&last, "the first task"), count(&last, "was cut short")], [1, 2], "{:#?}", last.user_messages());

    session.grinta("stop").ok();
    world.assert_no_payloads();
    assert!(!world.path("second-writer").exists());
    assert_eq!(model.rejections(), [""; 0]);
}

fn exhausts_its_attempts(program: Agent) {
    let (world, _model) = prepare(program, (1..=3).map(|run| writer(program, run)).collect());
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "the task"]);
    (1..=3).for_each(|run| writing(&world, &session, run).kill());
    session.wait().exits(1);
    assert_eq!(session.show()["reason"], "session_retry_exhausted");
    world.assert_no_payloads();
    assert!(!world.path("second-writer").exists());
}

fn count(request: &Request, text: &str) -> usize {
    request.user_messages().iter().filter(|message| message.contains(text)).count()
}

#[test]
fn opencode_asks_and_is_rewound() {
    offline(asks_and_is_rewound, Agent::OpenCode);
}

#[test]
fn codex_asks_and_is_rewound() {
    offline(asks_and_is_rewound, Agent::Codex);
}

#[test]
fn opencode_survives_its_own_death_and_the_daemons() {
    offline(survives_kills, Agent::OpenCode);
}

#[test]
fn codex_survives_its_own_death_and_the_daemons() {
    offline(survives_kills, Agent::Codex);
}

#[test]
fn three_kills_of_codex_exhaust_the_attempts() {
    offline(exhausts_its_attempts, Agent::Codex);
}
