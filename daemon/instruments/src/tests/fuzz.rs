//! The `Content-Length` frames of debuggers and language servers.

use futures::FutureExt;
use grinta_fuzz::Target;
use serde_json::{Value, json};
use tokio::io::BufReader;

use crate::channel::{read_frame, write_frame};

const WORDS: &str = "Content-Length: content-length:7\r\n Content-Type:x\r\n \r\n\r\n \n\n 0 9 + -";

fn write(messages: &[Value]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for message in messages {
        write_frame(&mut bytes, message).now_or_never().unwrap().unwrap();
    }
    bytes
}

/// The messages, and why there are no more.
fn read(input: &[u8], bytes_at_once: usize) -> (Vec<Value>, String) {
    let mut reader = BufReader::with_capacity(bytes_at_once, input);
    let mut messages = Vec::new();
    loop {
        match read_frame(&mut reader).now_or_never().unwrap() {
            Ok(message) => messages.push(message),
            Err(reason) => return (messages, reason),
        }
    }
}

#[test]
fn frames_read_the_same_however_they_arrive() {
    let messages = [
        json!({"seq": 1, "type": "response", "request_seq": 1, "success": true, "command": "initialize", "body": {}}),
        json!({"seq": 2, "type": "event", "event": "output", "body": {"output": "é漢\r\nContent-Length: 2\r\n\r\n{}"}}),
        json!({"seq": 3, "type": "event", "event": "stopped", "body": {"reason": "breakpoint", "threadId": 1}}),
        json!({"jsonrpc": "2.0", "id": 1, "method": "workspace/configuration", "params": {"items": [{}]}}),
    ];
    let prefixes: Vec<_> = (0..=messages.len()).map(|count| write(&messages[..count])).collect();
    let chatty = [b"a wrapper's greeting\n", &prefixes[2][..]].concat();
    let samples = prefixes[1..].iter().cloned().chain([chatty]);
    Target::new("DAP and LSP frames", samples).words(WORDS).inputs(1000).run(|input, random| {
        let whole = read(input, input.len() + 1);
        assert_eq!(read(input, 1 << random.u8(..7)), whole);
        let intact = prefixes.iter().rposition(|prefix| input.starts_with(prefix)).unwrap();
        assert!(whole.0.starts_with(&messages[..intact]), "a whole frame was lost");
        assert!(whole.0.iter().all(Value::is_object));
        assert_eq!(read(&write(&whole.0), 4096).0.len(), whole.0.len());
        whole.1 == "its output ended"
    });
}

#[test]
fn a_length_costs_no_memory_before_its_bytes_come() {
    let held = grinta_fuzz::peak_bytes(|| assert_eq!(read(b"Content-Length: 33554432\r\n\r\n{}", 64).0.len(), 0));
    assert!(held < 64 << 10, "{held}");
}
