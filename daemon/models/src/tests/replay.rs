//! The `replay/` provider.

use super::*;
use crate::replay::{HEADER, line};

fn load(contents: &str) -> Result<Model, SetupError> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("file"), contents).unwrap();
    let config = ModelConfig { name: Some("replay/file".into()), ..ModelConfig::default() };
    Model::new(&config, directory.path(), &|_| None)
}

#[tokio::test]
async fn the_conversation_picks_the_reply() {
    let lines = [
        r#"{"text":"One.","calls":[{"name":"shell","arguments":{"command":"ls"}}]}"#,
        r#"{"calls":[{"name":"shell","arguments":"{broken"}]}"#,
        r#"{"reasoning":"So.","text":"Three."}"#,
    ];
    let file = format!("\u{feff}{HEADER}\r\n\r\n{}", lines.join("\r\n"));
    let mut messages = vec![user("Go.")];
    for expected in lines {
        let reply = ask(&load(&file).unwrap(), &messages).await.unwrap();
        assert_eq!(line(&reply), expected);
        record(&mut messages, &reply);
    }
    let model = load(&file).unwrap();
    assert_eq!(ask(&model, &messages).await.unwrap_err().message, "the recording ends after 3 replies");
    let without_the_first_step = &messages[3..5];
    assert_eq!(ask(&model, without_the_first_step).await.unwrap().text, "Three.");
}

#[test]
fn a_bad_file_is_refused_with_the_place() {
    for (contents, expected) in [
        (String::new(), "its first line is not"),
        (r#"{"grinta_replay":2}"#.to_owned(), "version 2"),
        (format!("{HEADER}\n{{}}\n{{\"txet\":\"\"}}"), "line 3: unknown field `txet`"),
    ] {
        let message = load(&contents).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}
