//! Every agent goes on after SIGKILL of any of its processes or of the daemon, and never beside its old self.

use std::fs;

use grinta_harness::model::{Reply, Request};
use grinta_harness::{Agent, Process, Session, World, world};

use super::controls::last_step;
use super::{members, offline, respond};

/// A call with an escaped job that keeps writing. It counts an earlier job that still lives as a second writer.
fn writer(program: Agent, run: u32) -> Reply {
    let job = "while :; do echo x >>written; sleep 1; done";
    program.shell(&format!(
        "for job in $(cat job-*); do test -e /proc/$job/exe && touch second-writer; done; \
         nohup setsid sh -c 'echo $$ >job-{run}; {job}' >/dev/null 2>&1 & echo $$ >call-{run}; sleep 301"
    ))
}

/// Waits for that call, and gives the agent's processes, from the one that Grinta started to the one that runs tools.
pub(super) fn writing(world: &World, session: &Session, run: u32) -> Vec<Process> {
    session.wait_for_event_where("call_started", |event| event["action"] == run);
    world.wait_for_pid(format!("job-{run}"));
    let ancestors =
        std::iter::successors(Some(world.wait_for_pid(format!("call-{run}"))), |child| Process::find(child.parent));
    let is_grinta = |process: &Process| {
        fs::read_link(format!("/proc/{}/exe", process.pid)).ok() == world.grintad.canonicalize().ok()
    };
    let below_keeper = ancestors.take_while(|process| !is_grinta(process));
    let mut own: Vec<_> = below_keeper.filter(|process| !process.command.contains("sleep 301")).collect();
    own.reverse();
    own
}

fn survives_the_death_of_each_process(program: Agent) {
    // All but OpenCode have a launcher or an adapter in front of them.
    let processes = if program == Agent::OpenCode { 1 } else { 2 };
    let kills = processes + 1;
    let world = world!();
    // What is left of a killed agent may ask its model once more, so each reply goes by what the agent has been told.
    let model = respond(&world, program, move |request| match count(request, "was cut short") {
        deaths if deaths < kills => writer(program, u32::try_from(deaths).unwrap() + 1),
        _ => Reply::text("Done."),
    });
    world.config("recovery.max_attempts = 4");
    let daemon = world.serve();
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "--keep-alive", "the first task"]);
    for (run, victim) in (1..).zip(0..kills) {
        let own = writing(&world, &session, run);
        assert_eq!(own.len(), processes, "{own:#?}");
        match own.get(victim) {
            Some(process) => process.kill(),
            None => daemon.kill(),
        }
    }
    session.wait().exits(0).stdout_has("Done.");

    assert_eq!(members(&session, "runner_lost", "runner"), [vec!["agent"; processes], vec!["daemon"]].concat());
    assert!(!world.processes().iter().any(|process| process.command.contains("sleep")), "{:#?}", world.processes());
    let conversations = members(&session, "agent_started", "agent_session");
    assert_eq!(conversations, vec![conversations[0].clone(); kills + 1]);
    let last = last_step(program, &model);
    let counts = [count(&last, "the first task"), count(&last, "was cut short")];
    assert_eq!(counts, [1, kills], "{:#?}", last.user_messages());

    session.grinta("stop").ok();
    world.assert_no_payloads();
    assert!(!world.path("second-writer").exists());
    assert_eq!(model.rejections(), [""; 0]);
}
on_every_agent!(survives_the_death_of_each_process);

fn exhausts_its_attempts(program: Agent) {
    let world = world!();
    let _model = respond(&world, program, move |request| {
        writer(program, u32::try_from(count(request, "was cut short")).unwrap() + 1)
    });
    let session = world.start(["--agent", program.name(), "--autonomy", "full", "the task"]);
    (1..=3).for_each(|run| writing(&world, &session, run)[0].kill());
    session.wait().exits(1);
    assert_eq!(session.show()["reason"], "session_retry_exhausted");
    world.assert_no_payloads();
    assert!(!world.path("second-writer").exists());
}

fn count(request: &Request, text: &str) -> usize {
    request.user_messages().iter().map(|message| message.matches(text).count()).sum()
}

#[test]
fn three_kills_of_codex_exhaust_the_attempts() {
    offline(exhausts_its_attempts, Agent::Codex);
}
