//! The terminal tool against scripted programs.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;

use super::host::{FakeHost, Peer};
use super::{SECRET, assert_has, parse};
use crate::terminal::{Gaps, Terminals};
use crate::{Error, Host};

struct Rig {
    host: Arc<FakeHost>,
    terminals: Terminals,
}

impl Rig {
    /// A program that prints each piece and then waits for a line, and at the end shows what it is sent.
    fn printing(pieces: &[&str]) -> Self {
        let pieces: Vec<String> = pieces.iter().map(|piece| piece.replace('\n', "\r\n")).collect();
        let program = |pieces: Vec<String>, mut peer: Peer| async move {
            for (index, piece) in pieces.iter().enumerate() {
                while index > 0 && peer.0.read_u8().await.unwrap() != b'\r' {}
                peer.print(piece).await;
            }
            while let Ok(byte) = peer.0.read_u8().await {
                peer.print(&byte.escape_ascii().to_string()).await;
            }
        };
        Self { host: FakeHost::new(move |_, peer| program(pieces.clone(), peer)), terminals: Terminals::default() }
    }

    async fn try_call(&self, request: Value) -> Result<String, Error> {
        self.terminals.run(&*self.host, &parse(request), &format!("t{}", self.host.counts().0 + 1)).await
    }

    /// The result without its heading.
    async fn call(&self, request: Value) -> String {
        self.try_call(request).await.unwrap().split_once('\n').unwrap().1.to_owned()
    }

    async fn open(&self) -> String {
        self.call(json!({"action": "open", "rows": 4, "columns": 20})).await
    }

    async fn enter(&self) -> String {
        self.call(json!({"action": "send", "keys": ["enter"]})).await
    }
}

#[tokio::test(start_paused = true)]
async fn reads_give_each_line_once_as_it_was_finally_drawn() {
    let long = "0123456789".repeat(5);
    let rig = Rig::printing(&["10%\r\x1b[1;32m100%\x1b[0m\n$ ", &format!("ls\n{long}\n\n日本語\nc\nd\n$ ")]);
    assert_eq!(rig.open().await, "100%\n$ ");
    assert_eq!(rig.enter().await, format!("$ ls\n{long}\n\n日本語\nc\nd\n$ "));
    assert_eq!(rig.call(json!({"action": "read"})).await, "(no new output)");
}

#[tokio::test(start_paused = true)]
async fn a_full_screen_program_is_read_as_a_screen_until_it_leaves() {
    let rig = Rig::printing(&["$ ", "vi\n\x1b[?1049h\x1b[3;5Hend\x1b[1;1Htop", "\x1b[?1049l$ "]);
    rig.open().await;
    let screen = rig.try_call(json!({"action": "send", "text": "\n"})).await.unwrap();
    assert_eq!(screen, "[terminal t1: open; screen of 20x4, cursor on row 1, column 4]\ntop\n\n    end");
    assert_eq!(rig.enter().await, "$ vi\n$ ");
}

#[tokio::test(start_paused = true)]
async fn queries_are_answered_and_keys_follow_the_cursor_mode() {
    let rig = Rig::printing(&["ab\x1b[6n\x1b[c\x1b[?1h"]);
    assert_eq!(rig.open().await, r"ab\x1b[1;3R\x1b[?1;2c");
    let typed = rig.call(json!({"action": "send", "text": "x\r\n", "keys": ["Up", "C-c", "alt+b", "f5", "q"]})).await;
    assert_has(typed, &[r"x\r\x1bOA\x03\x1bb\x1b[15~q"]);
    assert_has(rig.try_call(json!({"action": "send", "keys": ["hyper"]})).await.unwrap_err(), &["no key `hyper`"]);
}

#[tokio::test(start_paused = true)]
async fn a_pattern_matches_neither_the_echo_nor_the_old_prompt() {
    let host = FakeHost::new(|_, mut peer| async move {
        peer.print("$ ").await;
        peer.0.read_u8().await.unwrap();
        for piece in ["echo done", "; sleep 1\r\n", "done\r\n$ "] {
            peer.print(piece).await;
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        std::future::pending().await
    });
    let rig = Rig { host, terminals: Terminals::default() };
    rig.open().await;
    let text = rig.call(json!({"action": "send", "text": "echo done; sleep 1\n", "wait_for": r"done|\$ "})).await;
    assert_eq!(text, "$ echo done; sleep 1\ndone\n$ ");
    assert_has(rig.try_call(json!({"action": "read", "wait_for": "done"})).await.unwrap(), &["did not match in 10 s"]);
}

#[tokio::test(start_paused = true)]
async fn secrets_are_masked_across_wraps_colours_and_reads() {
    let (front, back) = SECRET.split_at(9);
    let body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj\n";
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}", body.repeat(3));
    let rig = Rig::printing(&[&format!("k={front}\x1b[31m{back}"), &format!("\n{key}"), &body.repeat(2)]);
    assert_eq!(rig.open().await, "k=[masked:KEY]");
    assert_eq!(rig.call(json!({"action": "read", "mode": "screen"})).await, "k=[masked:KEY]");
    let rest = rig.enter().await + &rig.enter().await + &rig.call(json!({"action": "read", "mode": "screen"})).await;
    assert!(!rest.contains("MIIE") && !rest.contains("8cKj"), "{rest}");
}

#[tokio::test(start_paused = true)]
async fn neither_half_of_a_secret_that_a_gap_cuts_is_shown() {
    // In a terminal of 20 by 2, the longer front halves wrap, and the longest scroll off.
    for (padding, cut) in [0, 15, 35].into_iter().flat_map(|padding| (1..SECRET.len()).map(move |cut| (padding, cut))) {
        let (front, back) = SECRET.split_at(cut);
        let mut gaps = Gaps::new(FakeHost::new(|_, _| async {}).masker());
        let gap = gaps.dropped(1);
        let back = format!("{back} after");
        let back = str::from_utf8(gaps.output(back.as_bytes())).unwrap();
        let rig = Rig::printing(&[&format!("before\n{}{front}{gap}{back}", "=".repeat(padding))]);
        let text = rig.call(json!({"action": "open", "rows": 2, "columns": 20})).await;
        assert_eq!(text, "before\n[at least 1 bytes lost]\n after", "{padding} {cut}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_gives_its_end_and_the_size_of_the_rest() {
    let flood = format!("{}\nthe end\n", "x".repeat(300_000));
    let text = Rig::printing(&[&flood]).open().await;
    assert!(text.starts_with("[280008 earlier bytes are not shown]\n") && text.ends_with("\nthe end"), "{text:.60}");
}

#[tokio::test(start_paused = true)]
async fn an_ended_program_is_reported_once_and_its_terminal_closed() {
    let rig = Rig {
        host: FakeHost::new(|_, mut peer| async move { peer.print("bye").await }),
        terminals: Terminals::default(),
    };
    let text = rig.try_call(json!({"action": "open", "wait_for": "never"})).await.unwrap();
    assert_eq!(text, "[terminal t1: closed, because its program exited with code 3]\nbye");
    assert_has(rig.try_call(json!({"action": "read", "id": "t1"})).await.unwrap_err(), &["t1 is gone"]);
}

#[tokio::test(start_paused = true)]
async fn the_number_of_terminals_is_bounded() {
    let rig = Rig::printing(&["$ "]);
    for _ in 0..8 {
        rig.open().await;
    }
    assert_has(rig.try_call(json!({"action": "open"})).await.unwrap_err(), &["8 terminals are open"]);
    assert_has(rig.try_call(json!({"action": "read"})).await.unwrap_err(), &["give the `id`"]);
    rig.call(json!({"action": "close", "id": "t2"})).await;
    assert_eq!(rig.host.counts(), (8, 7));
}

#[tokio::test(start_paused = true)]
async fn a_command_is_shown_to_the_policy_whole_however_it_is_typed() {
    async fn check(earlier: &[&str], last: &str, text: &str, blind: bool) {
        let rig = Rig::printing(&["$ "]);
        rig.open().await;
        for text in earlier {
            rig.call(json!({"action": "send", "text": text})).await;
        }
        let typing = rig.terminals.preview(&parse(json!({"action": "send", "text": last}))).unwrap();
        assert_eq!((typing.text.as_str(), typing.blind, typing.shell), (text, blind, true), "{earlier:?} {last:?}");
    }
    check(&["ls\n", "git pu"], "sh\n", "git push\n", false).await;
    check(&["git \\\n"], "push\n", "git \\\npush\n", false).await;
    check(&["echo 'a\n"], "b' | wc\n", "echo 'a\nb' | wc\n", false).await;
    check(&["git pull\x7f\x7f"], "sh\n", "git push\n", false).await;
    check(&["echo '\x03"], "ls\n", "ls\n", false).await;
    check(&["\x1b[A\x15"], "\n", "[A\n", true).await;
    check(&["git pu\t"], "\n", "git pu\n", true).await;
    check(&["git pu\t\x03"], "ls\n", "ls\n", false).await;
}

#[tokio::test(start_paused = true)]
async fn the_same_output_after_a_clear_is_new() {
    let again = "\x1b[H\x1b[2J\x1b[3Jok\n$ ";
    let rig = Rig::printing(&["1\n2\n3\n4\n5\n$ ", again, again]);
    rig.open().await;
    assert_eq!(rig.enter().await, "ok\n$ ");
    assert_eq!(rig.enter().await, "ok\n$ ");
}
