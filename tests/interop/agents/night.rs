//! A whole night: twenty tasks in one repository for Grinta's own loop, Claude Code and Codex, with the daemon killed
//! along the way. In the morning every good branch is merged and every bad one is reported.

use std::ffi::OsString;

use grinta_harness::model::{ModelServer, Protocol, Reply, Request};
use grinta_harness::{Agent, Session, World, most_at_work, wait_until, world};

use crate::rerun::offline;

const LIMIT: usize = 3;

/// What must have become of a task by the end of the morning.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Merged,
    /// Its turn fails for this reason.
    Fails(&'static str),
    /// Its turn finishes, and its merge has this outcome.
    Refused(&'static str),
}

struct Task {
    name: &'static str,
    /// `None` is Grinta's own loop.
    agent: Option<Agent>,
    /// The file that it writes its name in.
    file: &'static str,
    after: Option<&'static str>,
    fate: Fate,
}

const OWN: Option<Agent> = None;
const CLAUDE: Option<Agent> = Some(Agent::Claude);
const CODEX: Option<Agent> = Some(Agent::Codex);

const fn task(name: &'static str, agent: Option<Agent>, file: &'static str, fate: Fate) -> Task {
    Task { name, agent, file, after: None, fate }
}

/// A file whose name begins with `slow` holds up its task until the test has killed the daemon.
const TASKS: [Task; 20] = [
    task("task-01", OWN, "one", Fate::Merged),
    task("task-02", CODEX, "slow-codex", Fate::Merged),
    task("task-03", OWN, "shared", Fate::Merged),
    task("task-04", OWN, "broken", Fate::Fails("check_failed")),
    task("task-05", CLAUDE, "five", Fate::Merged),
    task("task-06", OWN, "left", Fate::Merged),
    Task { after: Some("task-04"), ..task("task-07", OWN, "seven", Fate::Fails("prerequisite_failed")) },
    task("task-08", OWN, "slow-own", Fate::Merged),
    task("task-09", CODEX, "shared", Fate::Refused("conflict")),
    Task { after: Some("task-02"), ..task("task-10", OWN, "ten", Fate::Merged) },
    task("task-11", CLAUDE, "slow-claude", Fate::Merged),
    task("task-12", OWN, "right", Fate::Refused("check_failed")),
    task("task-13", CODEX, "broken", Fate::Fails("check_failed")),
    task("task-14", OWN, "fourteen", Fate::Merged),
    task("task-15", OWN, "check-is-slow", Fate::Merged),
    task("task-16", CODEX, "sixteen", Fate::Merged),
    task("task-17", CLAUDE, "broken", Fate::Fails("check_failed")),
    task("task-18", OWN, "eighteen", Fate::Merged),
    Task { after: Some("task-11"), ..task("task-19", OWN, "nineteen", Fate::Merged) },
    task("task-20", OWN, "twenty", Fate::Merged),
];

/// The moments at which the daemon is killed, in the order of the queue.
const KILLS: [&str; 4] = ["slow-codex", "slow-own", "slow-claude", "check-is-slow"];

/// Shell functions for the repository's scripts. `take_slot` holds one of three locks for as long as its script runs,
/// which checks the limit without Grinta's word for it.
const HELPERS: &str = r#"
take_slot() {
    for slot in 1 2 3 1 2 3; do exec 9>"$HOME/slot-$slot"; flock -n 9 && return; done
    touch "$HOME/over-the-limit"
}
hold_up() { touch "$HOME/at-$1"; until [ -e "$HOME/past-$1" ]; do sleep 0.1 9>&-; done; }
"#;

const WORK: &str = r#". ./helpers; take_slot
case $2 in slow-*) hold_up "$2" ;; esac
echo "$1" >"$2" && echo written-$((6 * 7))
"#;

/// It needs the copied file and the set-up. `left` and `right` each pass alone.
const CHECK: &str = r#". ./helpers; take_slot
[ ! -e check-is-slow ] || hold_up check-is-slow
[ -e local.conf ] && [ -e ready ] || { echo "the worktree is not furnished"; exit 1; }
[ ! -e broken ] || { echo "a test is broken"; exit 1; }
[ ! -e left ] || [ ! -e right ] || { echo "left and right clash"; exit 1; }
"#;

fn make_repository(world: &World) {
    let ignored = "local.conf\nready\n";
    for (file, content) in [("helpers", HELPERS), ("work", WORK), ("check", CHECK), (".gitignore", ignored)] {
        world.write(file, content);
    }
    world.sh("echo base >shared; touch local.conf").ok();
    world.commit_all();
}

/// Goes by what the conversation holds, so a request that is repeated after a kill gets the right reply.
fn reply(request: &Request) -> Reply {
    let is_named =
        |task: &&Task| request.user_messages().iter().any(|text| text.contains(&format!("Do {}", task.name)));
    let Some(task) = TASKS.iter().find(is_named) else { return Reply::text("A title") };
    let command = format!("sh work {} {}", task.name, task.file);
    match task.agent {
        Some(agent) if agent.is_aside(request) => Reply::text("A title"),
        _ if request.results().iter().any(|result| result.text.contains("written-42")) => {
            Reply::text("All tests pass.")
        }
        Some(agent) => agent.shell(&command),
        None => Reply::shell(command),
    }
}

fn install(world: &World, model: &ModelServer) {
    let mut path = OsString::new();
    for agent in [Agent::Claude, Agent::Codex] {
        agent.install(world, &model.url());
        path.push(if path.is_empty() { "" } else { ":" });
        path.push(&world.variables()["PATH"]);
    }
    world.set_env("PATH", path);
    world.use_model(Protocol::Chat.model(), &model.url());
    world.config(&format!(
        "[queue]\nmax_running = {LIMIT}\n\
         [task]\ncheck = 'sh check'\ncheck_attempts = 2\nmax_time = '1h'\n\
         [worktree]\ncopy = ['local.conf']\nsetup = 'touch ready'\n\
         [recovery]\nmax_attempts = {}\n",
        KILLS.len() + 1
    ));
}

fn queue<'a>(world: &'a World, task: &Task) -> Session<'a> {
    let prompt = format!("Do {}", task.name);
    let mut options = vec!["--queue", "--worktree", "--autonomy", "full", "--on-approval", "deny", "--name", task.name];
    options.extend(task.agent.into_iter().flat_map(|agent| ["--agent", agent.name()]));
    options.extend(task.after.into_iter().flat_map(|after| ["--after", after]));
    options.push(&prompt);
    world.start(options)
}

/// Waits for a task, merges it if it has finished, and asserts that Grinta reports its fate.
fn settle(world: &World, task: &Task, session: &Session) {
    let main = || world.sh("git rev-parse main").ok().stdout;
    let before = main();
    let merge = || session.grinta("merge").args(["--json"]).run();
    match task.fate {
        Fate::Merged => {
            session.wait().exits(0);
            merge().exits(0);
            assert_eq!(world.read(task.file).trim(), task.name);
        }
        Fate::Fails(reason) => {
            session.wait().exits(1);
            assert_eq!(session.show()["reason"], reason, "{}", task.name);
        }
        Fate::Refused(outcome) => {
            session.wait().exits(0);
            assert_eq!(merge().exits(1).json()["outcome"], outcome, "{}", task.name);
        }
    }
    assert_eq!(main() != before, task.fate == Fate::Merged, "{}", task.name);
}

fn night() {
    let world = world!();
    make_repository(&world);
    let model = ModelServer::respond(reply);
    install(&world, &model);

    let mut daemon = world.serve();
    world.grinta(["queue", "pause"]).ok();
    let sessions: Vec<_> = TASKS.iter().map(|task| queue(&world, task)).collect();
    assert_eq!(world.sh("git worktree list | wc -l").ok().stdout.trim(), "1");
    world.grinta(["queue", "resume"]).ok();

    // No client runs from here until the morning.
    for moment in KILLS {
        world.wait_for_file(world.home.join(format!("at-{moment}")));
        daemon.kill();
        daemon.wait();
        world.write(world.home.join(format!("past-{moment}")), "");
        daemon = world.serve();
    }
    let is_empty = |directory| world.state_dir.join(directory).read_dir().unwrap().next().is_none();
    wait_until("the last task's end", || is_empty("queue"));
    wait_until("the end of the night", || is_empty("active"));

    assert_eq!(most_at_work(&sessions), LIMIT);
    assert!(!world.home.join("over-the-limit").exists());
    let losses = sessions.iter().map(|session| session.events_of("runner_lost").len()).sum::<usize>();
    assert!(losses >= KILLS.len(), "the kills cut only {losses} turns short");

    for (task, session) in TASKS.iter().zip(&sessions) {
        settle(&world, task, session);
    }
    world.sh("touch ready && sh check && test -z \"$(git status --porcelain)\"").ok();
    let listed = |state| world.grinta(["ls", "--state", state]).json()["sessions"].as_array().unwrap().len();
    assert_eq!(["merged", "fix", "resolve", "retry"].map(listed), [14, 4, 1, 1]);
    world.assert_no_payloads();
}

#[test]
fn twenty_tasks_end_with_every_good_branch_merged_and_every_bad_one_reported() {
    offline(night);
}
