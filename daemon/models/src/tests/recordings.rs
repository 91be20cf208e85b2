//! Streams recorded from llama.cpp, and the framing of events.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use grinta_engine::conversation::{FailureClass, ModelFailure, Reply, StopReason, Usage};

use crate::failure::{self, ErrorResponse};
use crate::stream::{REPLY_BYTES, Reader};
use crate::wire::Protocol;

const HELLO: &str = r#"data: {"choices":[{"delta":{"content":"héllo ✓"},"finish_reason":"stop"}]}"#;

pub(super) fn fixtures() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/streams")
}

fn read<'a>(protocol: Protocol, chunks: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, ModelFailure> {
    let mut reader = Reader::new(protocol);
    for chunk in chunks {
        reader.feed(chunk, &mut |_| {})?;
    }
    Ok(reader.finish(&mut |_| {})?.into_reply("test/model"))
}

fn recording(name: &str) -> (Protocol, Vec<u8>) {
    let protocol = match name.split('-').next() {
        Some("chat") => Protocol::Chat,
        Some("messages") => Protocol::Messages,
        _ => Protocol::Responses,
    };
    (protocol, fs::read(fixtures().join(name)).unwrap())
}

fn whole(name: &str) -> Reply {
    let (protocol, bytes) = recording(name);
    read(protocol, [&bytes[..]]).unwrap()
}

#[test]
fn every_recording_reads_the_same_however_it_is_split() {
    let names = fs::read_dir(fixtures()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".sse")).collect();
    assert_eq!(names.len(), 13);
    for name in names {
        let (protocol, bytes) = recording(&name);
        let expected = whole(&name);
        assert!(expected.usage.output > 0, "{name}");
        // Size 1 splits at every byte; the others leave several events, and parts of them, in one read.
        for size in [1, 2, 7, 251, 1024] {
            assert_eq!(read(protocol, bytes.chunks(size)).unwrap(), expected, "{name} in reads of {size}");
        }
    }
}

#[test]
fn a_recorded_call_is_the_same_on_each_protocol() {
    for protocol in ["chat", "messages", "responses"] {
        let reply = whole(&format!("{protocol}-tool-primed.sse"));
        let [call] = &reply.calls[..] else { panic!("{reply:?}") };
        assert_eq!((call.name.as_str(), call.arguments.as_str()), ("shell", r#"{"command": "ls"}"#));
        assert_eq!(reply.usage, Usage { input: 159, cache_read: 116, cache_write: 0, output: 29 });
    }
    assert_eq!(whole("responses-cutoff.sse").text, "The capital of");
    let cut = whole("chat-tool-cutoff.sse");
    assert_eq!((cut.stop, cut.calls), (StopReason::Truncated, vec![]));
}

#[test]
fn a_recording_that_ends_before_its_call_does_gives_no_reply() {
    for protocol in ["chat", "messages", "responses"] {
        let (protocol, bytes) = recording(&format!("{protocol}-tool-primed.sse"));
        let last_fragment = String::from_utf8_lossy(&bytes).find(r#":"}""#).unwrap();
        for end in (0..last_fragment).step_by(13) {
            assert_eq!(read(protocol, [&bytes[..end]]).unwrap_err().class, FailureClass::Transient, "cut at {end}");
        }
    }
}

#[test]
fn recorded_overflows_are_recognised() {
    for protocol in ["chat", "messages", "responses"] {
        let (_, body) = recording(&format!("{protocol}-overflow.error.json"));
        let body = String::from_utf8(body).unwrap();
        let response = ErrorResponse { status: 400, headers: &Default::default(), body: &body, fresh_tokens: 0 };
        let failure = failure::from_response(&response, SystemTime::now());
        assert_eq!(failure.class, FailureClass::Overflow);
        assert!(body.contains(&format!(r#""n_ctx":{}"#, failure.context_limit.unwrap())));
    }
}

#[test]
fn framing_varies_and_the_reply_does_not() {
    for stream in [
        format!("\u{feff}{HELLO}\r\n\r\ndata: [DONE]\r\n\r\n"),
        format!(": comment\n\nid: 1\nevent: x\n{}\n\ndata:[DONE]", HELLO.replace("data: ", "data:")),
        format!("{}\n\n", HELLO.replace("[{", "[\ndata: {")),
        format!("{HELLO}\n\ndata: [DONE]\n\ndata: junk\n\n"),
    ] {
        for at in 0..stream.len() {
            let (head, tail) = stream.as_bytes().split_at(at);
            assert_eq!(read(Protocol::Chat, [head, tail]).unwrap().text, "héllo ✓", "{stream:?} split at {at}");
        }
    }
}

#[test]
fn an_endless_line_or_reply_is_refused() {
    let block = "x".repeat(1 << 20);
    let event = format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{block}\"}}}}]}}\n\n");
    for chunk in [&block, &event] {
        let failure = read(Protocol::Chat, std::iter::repeat_n(chunk.as_bytes(), (REPLY_BYTES >> 20) + 1)).unwrap_err();
        assert_eq!(
            (failure.class, failure.message.as_str()),
            (FailureClass::Final, "the model's reply is larger than 8 MiB")
        );
    }
}
