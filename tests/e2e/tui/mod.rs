//! The terminal UI, on a pseudo-terminal and seen through a terminal emulator.

mod changes;
mod checks;
mod custom_commands;
mod drawing;
mod fresh_starts;
mod habits;
mod input;
mod keyboards;
mod leaving;
mod opening;
mod own_commands;
mod panes;
mod pictures;
mod planning;
mod second_thoughts;
mod sessions;

use grinta_harness::{Terminal, World};

const ROWS: u16 = 24;
const COLUMNS: u16 = 80;

const IDLE: &str = "○ idle";
/// Shown once the keys answer an approval.
const ANSWER_KEYS: &str = "y allow";
/// It leaves a line each time that it runs.
const LOGGED_COMMAND: &str = "echo ran >>log";
const ASKING: [&str; 2] = ["--autonomy", "conservative"];

const ESC: &str = "\x1b";
const CTRL_D: &str = "\x04";
const HOME: &str = "\x1b[H";
const PAGE_UP: &str = "\x1b[5~";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";

/// `grinta` in the world's workspace, ready for its first message.
fn launch(world: &World) -> Terminal {
    launch_with(world, &[])
}

fn launch_with(world: &World, options: &[&str]) -> Terminal {
    let terminal = world.grinta([]).args(options).terminal(ROWS, COLUMNS);
    terminal.wait_for("○ new · ");
    terminal
}

fn attach(world: &World, session: &str) -> Terminal {
    let terminal = world.grinta(["attach", session]).terminal(ROWS, COLUMNS);
    terminal.wait_for("saved");
    terminal
}

fn enter(terminal: &Terminal, line: &str) {
    terminal.send(format!("{line}\r"));
}

/// Sends a message, and waits until its turn has ended with `answer`.
fn converse(terminal: &Terminal, message: &str, answer: &str) {
    enter(terminal, message);
    terminal.wait_until(&format!("{answer:?} and the turn's end"), |screen| {
        let screen = screen.contents();
        screen.contains(answer) && screen.contains(IDLE) && !screen.contains("Esc interrupts")
    });
}

/// Waits until the session has ended this many turns, and the screen knows.
fn wait_for_turns(world: &World, terminal: &Terminal, turns: u64) {
    terminal.wait_for("saved");
    world.latest_session().wait_for_event_where("turn_ended", |end| end["turn"] == turns);
    terminal.wait_for(IDLE);
}

/// Configures the agent `fake`, which runs `script` after the parts in `tests/fixtures/agent.sh`.
fn fake_agent(world: &World, script: &str) {
    world.config(&world.write_fake_agent("fake", script));
}

/// Returns the last prompt that reached the agent `fake`.
fn last_prompt(world: &World) -> String {
    let heard = world.read(world.home.join("heard"));
    let prompt: serde_json::Value =
        serde_json::from_str(heard.lines().rfind(|line| line.contains("session/prompt")).unwrap()).unwrap();
    prompt["params"]["prompt"][0]["text"].as_str().unwrap().to_owned()
}

/// Waits until the composer, which must be one row high, starts with `text`.
fn wait_for_draft(terminal: &Terminal, text: &str) {
    terminal.wait_until(&format!("{text:?} in the composer"), |screen| {
        let rows: Vec<_> = screen.rows(0, COLUMNS).collect();
        rows.iter().nth_back(2).is_some_and(|row| row.starts_with(&format!(" › {text}")))
    });
}

fn wait_for_absence(terminal: &Terminal, text: &str) {
    terminal.wait_until(&format!("{text:?} to go"), |screen| !screen.contents().contains(text));
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}.\n")).collect()
}
