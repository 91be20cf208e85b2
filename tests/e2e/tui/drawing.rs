//! What is written to the terminal, and when.

use grinta_harness::model::{Hold, Reply};
use grinta_harness::{vt100, wait_until, world};

use super::*;

const FRAME_END: &str = "\x1b[?2026l";

/// The whole frames written since `offset`.
fn frames(terminal: &Terminal, offset: usize) -> Vec<String> {
    let written = String::from_utf8_lossy(&terminal.raw()[offset..]).into_owned();
    written.split_inclusive(FRAME_END).filter(|frame| frame.ends_with(FRAME_END)).map(str::to_owned).collect()
}

/// Waits for a whole frame that shows `text`, and returns how much has been written.
fn settle(terminal: &Terminal, text: &str) -> usize {
    terminal.wait_for(text);
    grinta_harness::wait_for("the frame's end", || {
        Some(terminal.raw()).filter(|raw| raw.ends_with(FRAME_END.as_bytes()))
    })
    .len()
}

#[test]
fn the_view_stays_while_a_reply_streams() {
    let world = world!();
    let hold = Hold::new();
    let _model = world.script([Reply::text(numbered_lines(400)).split_every(1500).paused(&hold)]);
    let terminal = launch(&world);
    enter(&terminal, "count");
    terminal.wait_for("line 155.");
    terminal.send(PAGE_UP);
    settle(&terminal, "more below");
    let top_rows = || terminal.screen().rows(0, COLUMNS).take(15).collect::<Vec<_>>();
    let before = top_rows();

    hold.release();
    terminal.wait_for(IDLE);
    assert_eq!(top_rows(), before);
    terminal.send("\x1b[F");
    terminal.wait_for("line 400.");
}

#[test]
fn after_ten_thousand_lines_the_first_is_reachable_and_frames_are_no_larger() {
    let world = world!();
    let mut replies = [30, 10_000].into_iter().map(|lines| Reply::text(numbered_lines(lines)).split_every(20_000));
    let _model = world.respond(move |_| replies.next().unwrap());
    let cost_of_a_key = |last_line| {
        let session = world.start(["--keep-alive", "count"]);
        session.wait().exits(0);
        let terminal = attach(&world, &session.id);
        let offset = settle(&terminal, last_line);
        terminal.send("x");
        (settle(&terminal, "› x") - offset, terminal)
    };
    let (short, _) = cost_of_a_key("line 30.");
    let (long, terminal) = cost_of_a_key("line 10000.");
    assert_eq!(long, short);

    terminal.send(format!("\x7f{HOME}"));
    terminal.wait_for("line 1.");
    let largest = frames(&terminal, 0).iter().map(String::len).max().unwrap();
    assert!(largest < 2 * usize::from(ROWS * COLUMNS), "a frame of {largest} bytes");
}

#[test]
fn waking_with_nothing_new_writes_nothing() {
    let world = world!();
    let _model = world.script([Reply::text("done")]);
    let terminal = launch(&world);
    enter(&terminal, "work");
    terminal.wait_for("done");
    terminal.wait_for(IDLE);
    terminal.send("a");
    terminal.wait_for("› a");
    // It wakes for these, and on a timer until the draft is saved.
    wait_until("the draft", || world.state_dir.join("drafts").read_dir().is_ok_and(|mut files| files.next().is_some()));
    let offset = terminal.raw().len();
    terminal.send("\x1b[O\x1b[I\x1b[C");
    world.latest_session().show();
    terminal.send("b");
    settle(&terminal, "› ab");
    assert_eq!(frames(&terminal, offset).len(), 1, "{:?}", frames(&terminal, offset));
}

#[test]
fn after_resizes_during_a_stream_the_screen_is_that_of_a_fresh_attach() {
    let world = world!();
    let hold = Hold::new();
    let text = "A paragraph with 漢字 and `code`, long enough to wrap in a narrow terminal but not in a wide one.\n\n";
    let _model = world.script([Reply::text(text.repeat(20) + "The end.").split_every(300).paused(&hold)]);
    let terminal = world.grinta([]).terminal(ROWS, 120);
    terminal.wait_for("○ new · ");
    enter(&terminal, "write");
    terminal.wait_for("in a wide one.");
    for columns in [40, 1] {
        terminal.resize(ROWS, columns);
        let offset = terminal.raw().len();
        wait_until("a frame", || !frames(&terminal, offset).is_empty());
    }
    hold.release();
    terminal.resize(ROWS, 120);

    let session = world.latest_session();
    session.wait().exits(0);
    let fresh = world.grinta(["attach", &session.id]).terminal(ROWS, 120);
    settle(&fresh, "The end.");
    let look = |screen: &vt100::Screen| {
        let cells = (0..ROWS).flat_map(|row| (0..120).map(move |column| screen.cell(row, column).unwrap()));
        let ink = cells.map(|cell| (!cell.contents().trim().is_empty()).then(|| cell.clone()));
        (ink.collect::<Vec<_>>(), screen.cursor_position())
    };
    terminal.wait_until(&format!("this:\n{}\n", fresh.text()), |screen| look(screen) == look(&fresh.screen()));
}

#[test]
fn code_is_highlighted_from_the_terminals_own_palette_and_not_at_all_with_no_color() {
    let world = world!();
    let _model = world.script([Reply::text("```json\n[\"quoted\"]\n```")]);
    let session = world.start(["show"]);
    session.wait().exits(0);
    let colours = |screen: &vt100::Screen, text: &str| -> Vec<_> {
        let cells = (0..ROWS).flat_map(|row| (0..COLUMNS).map(move |column| screen.cell(row, column).unwrap()));
        cells.filter(|cell| cell.contents().contains(text)).flat_map(|cell| [cell.fgcolor(), cell.bgcolor()]).collect()
    };

    let coloured = attach(&world, &session.id);
    coloured.wait_until("a green string", |screen| colours(screen, "\"").contains(&vt100::Color::Idx(2)));
    let is_own = |colour: &vt100::Color| matches!(colour, vt100::Color::Default | vt100::Color::Idx(..16));
    assert!(colours(&coloured.screen(), "").iter().all(is_own));

    let plain = world.grinta(["attach", &session.id]).env("NO_COLOR", "1").terminal(ROWS, COLUMNS);
    settle(&plain, "quoted");
    assert!(colours(&plain.screen(), "").iter().all(|colour| *colour == vt100::Color::Default));
    assert!(plain.screen().cell(0, 3).unwrap().bold());
}
