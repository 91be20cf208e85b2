//! The recorded streams, changed in any way and cut into any reads.

use std::collections::HashSet;

use grinta_engine::conversation::{ModelFailure, Reply, StopReason, ToolSpec};
use grinta_fuzz::{Target, chunks};

use crate::Delta;
use crate::draft::is_whole;
use crate::stream::{Progress, Reader};
use crate::wire::Protocol;

const WORDS: &str = "data: data:[DONE]\n\n \n\n :\n event: <think> </think> <tool_call> <function=shell> ```";

/// What the recordings lack: reasoning, signatures and several calls.
const CHAT: &str = r#"data: {"choices":[{"delta":{"reasoning_content":"a","reasoning_details":[{"type":"reasoning.text","text":"a","index":0}]}}]}

data: {"choices":[{"delta":{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"grep","arguments":{"pattern":"é"}},"extra_content":{"google":1}}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"index":1,"function":{"name":"glob","arguments":"{}"}}]},"finish_reason":"length"}],"usage":{"cost":0.1}}

"#;
const MESSAGES: &str = r#"data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"é"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"s"}}

data: {"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"glob","input":{"pattern":"*"}}}

data: {"type":"message_delta","delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":9}}

data: {"type":"message_stop"}

"#;
const RESPONSES: &str = r#"data: {"type":"response.reasoning_summary_text.delta","delta":"é"}

data: {"type":"response.reasoning_summary_part.added"}

data: {"type":"response.output_item.done","item":{"type":"reasoning","id":"r","summary":[],"encrypted_content":"s"}}

data: {"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"glob","arguments":"{}"}}

data: {"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}

"#;

/// The text that was shown while it streamed, and how it ended.
fn read(protocol: Protocol, reads: &[&[u8]]) -> (String, Result<Reply, ModelFailure>) {
    // A call with no id is given a random one.
    fastrand::seed(1);
    let mut reader = Reader::new(protocol);
    let mut shown = String::new();
    let mut show = |delta: Delta| {
        if let Delta::Text(text) = delta {
            shown += text;
        }
    };
    let ended = reads
        .iter()
        .map(|read| reader.feed(read, &mut show))
        .find(|fed| !matches!(fed, Ok(Progress::Idle | Progress::Buffering | Progress::Content)));
    let draft = ended.transpose().and_then(|_| reader.finish(&mut show));
    (shown, draft.map(|draft| draft.into_reply("test/model")))
}

fn fuzz(name: &str, protocol: Protocol, rarer: &str) {
    let mut paths: Vec<_> =
        std::fs::read_dir(super::recordings::fixtures()).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| {
        path.extension().unwrap() == "sse" && path.file_name().unwrap().to_str().unwrap().starts_with(name)
    });
    paths.sort();
    let samples = paths.iter().map(|path| std::fs::read(path).unwrap()).chain([rarer.into(), rarer.into()]);
    Target::new(&format!("{name} stream"), samples).words(WORDS).inputs(200).run(|input, random| {
        let whole = read(protocol, &[input]);
        assert_eq!(read(protocol, &chunks(input, random)), whole);
        let (shown, Ok(reply)) = whole else { return false };
        let ids: HashSet<_> = reply.calls.iter().map(|call| call.id.as_str()).collect();
        assert!(ids.len() == reply.calls.len() && !ids.contains(""), "a result could not name its call");
        assert!(reply.stop != StopReason::Truncated || reply.calls.iter().all(is_whole), "half a call would run");
        assert!(protocol != Protocol::Chat || shown == reply.text);
        assert_eq!(serde_json::from_str::<Reply>(&serde_json::to_string(&reply).unwrap()).unwrap(), reply);

        let mut extracted = reply;
        let tools = [ToolSpec { name: "shell".into(), description: String::new(), parameters: serde_json::json!({}) }];
        crate::written::extract(&mut extracted, &tools);
        assert!(extracted.stop != StopReason::Malformed || extracted.calls.is_empty());
        true
    });
}

#[test]
fn chat_completions() {
    fuzz("chat", Protocol::Chat, CHAT);
}

#[test]
fn messages() {
    fuzz("messages", Protocol::Messages, MESSAGES);
}

#[test]
fn responses() {
    fuzz("responses", Protocol::Responses, RESPONSES);
}
