//! A long command is shown whole by every client that can approve it.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Terminal, World, world};
use serde_json::{Value, json};

const RUN: [&str; 4] = ["run", "--autonomy", "conservative", "tidy up"];

/// The lines in a command of about 5 kB, and in one of about 100 kB, which is near the most that a shell can be given.
const SIZES: [usize; 2] = [250, 5000];

const ENDING: &str = "rm notes.txt";

fn document_line(number: usize) -> String {
    format!("line {number:05} of text.")
}

/// Returns a harmless here-document of `lines` lines, followed by a deletion.
fn long_command(lines: usize) -> String {
    let document: String = (1..=lines).map(|number| document_line(number) + "\n").collect();
    format!("cat >copy.txt <<'END'\n{document}END\n{ENDING}")
}

/// Makes the file that the command deletes, and a model that asks for the command once in each session.
fn ask_for(world: &World, command: &str) -> ModelServer {
    world.write("notes.txt", "my notes");
    let command = command.to_owned();
    world.respond(move |request| if request.step() == 0 { Reply::shell(&command) } else { Reply::text("All done.") })
}

/// Asserts that `shown` holds every line of `command`, in order.
#[track_caller]
fn assert_whole(shown: &str, command: &str) {
    let mut rest = shown;
    for line in command.lines() {
        let Some((_, after)) = rest.split_once(line) else { panic!("{line:?} is not shown") };
        rest = after;
    }
}

fn type_alone(terminal: &Terminal, key: &str, then_shown: &str) {
    terminal.send(key);
    terminal.wait_for(then_shown);
}

#[test]
fn headless_commands_print_all_of_it() {
    for lines in SIZES {
        let world = world!();
        let command = long_command(lines);
        let _model = ask_for(&world, &command);

        assert_whole(&world.grinta(RUN).run().exits(3).stderr, &command);
        let session = world.latest_session();
        assert_whole(&session.wait().exits(3).stderr, &command);
        assert_whole(&session.grinta("show").ok().stdout, &command);
        assert_whole(&session.grinta("events").ok().stdout, &command);
        assert!(session.show()["approval"]["title"] == command.as_str(), "the JSON has another command");
        assert!(world.path("notes.txt").exists());

        assert_whole(&session.grinta("approve").ok().stdout, &command);
        session.wait().exits(0);
        assert!(!world.path("notes.txt").exists());
    }
}

#[test]
fn run_prints_all_of_it_at_a_terminal_with_its_end_above_the_prompt() {
    for lines in SIZES {
        let world = world!();
        let command = long_command(lines);
        let _model = ask_for(&world, &command);

        let mut terminal = world.grinta(RUN).terminal(24, 80);
        terminal.wait_for("[y]es");
        assert!(terminal.text().contains(ENDING), "{}", terminal.text());
        assert_whole(&String::from_utf8_lossy(&terminal.raw()), &command);

        terminal.send("n\r");
        assert_eq!(terminal.wait(), 0);
        assert!(world.path("notes.txt").exists());
    }
}

#[test]
fn the_terminal_ui_shows_its_end_and_counts_what_is_hidden() {
    for lines in SIZES {
        let world = world!();
        let _model = ask_for(&world, &long_command(lines));
        world.grinta(RUN).run().exits(3);

        let terminal = world.grinta(["attach"]).terminal(24, 80);
        terminal.wait_for("y allow");
        terminal.wait_for(&format!("{} more lines; attach to see all", lines - 1));
        terminal.wait_for(ENDING);

        type_alone(&terminal, "\r", &format!("{} more lines; v shows all", lines - 5));
        terminal.wait_for("r deny, saying why");
        terminal.wait_for(ENDING);

        terminal.resize(10, 50);
        terminal.wait_for(&format!("{} more lines; v shows all", lines + 2));
        terminal.wait_for(ENDING);
        assert!(world.path("notes.txt").exists());

        type_alone(&terminal, "y", "✓ finished");
        assert!(!world.path("notes.txt").exists());
    }
}

#[test]
fn the_terminal_ui_scrolls_through_every_line() {
    const PAGE_ROWS: usize = 19;
    let world = world!();
    let command = long_command(SIZES[0]);
    let _model = ask_for(&world, &command);
    world.grinta(RUN).run().exits(3);
    let terminal = world.grinta(["attach", &world.latest_session().id]).terminal(24, 80);
    terminal.wait_for("y allow");

    type_alone(&terminal, "v", "↓ more below · 1–21 of ");
    let mut seen = terminal.text();
    let mut top = 1;
    while terminal.text().contains("↓ more below") {
        top += PAGE_ROWS;
        terminal.send(" ");
        // The position is the last part of a frame to be drawn.
        let next = format!("· {top}–{} of ", top + 20);
        terminal.wait_until("the next page", |screen| {
            let text = screen.contents();
            text.contains(&next) || text.contains(ENDING) && !text.contains("more below")
        });
        seen += &terminal.text();
    }
    assert_whole(&seen, &command);
}

#[test]
fn an_editor_gets_all_of_it_in_the_permission_request() {
    let world = world!();
    let command = long_command(SIZES[1]);
    let _model = ask_for(&world, &command);
    let mut acp = world.grinta(["acp", "--autonomy", "conservative"]).command();
    let mut acp = acp.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = acp.stdin.take().unwrap();
    let lines = BufReader::new(acp.stdout.take().unwrap()).lines();
    let mut messages = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut request = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})).unwrap();
    };

    request("initialize", json!({"protocolVersion": 1}));
    request("session/new", json!({"cwd": world.workspace, "mcpServers": []}));
    let created = messages.find(|message| message["id"] == "session/new").unwrap();
    let prompt = [json!({"type": "text", "text": "tidy up"})];
    request("session/prompt", json!({"sessionId": created["result"]["sessionId"], "prompt": prompt}));

    let asked = messages.find(|message| message["method"] == "session/request_permission").unwrap();
    let call = &asked["params"]["toolCall"];
    assert_eq!(call["kind"], "execute");
    assert!(call["title"] == command.as_str(), "the title is another command");
    assert_whole(call["content"][0]["content"]["text"].as_str().unwrap(), &command);

    drop(input);
    assert!(acp.wait().unwrap().success());
    assert!(world.path("notes.txt").exists());
}
