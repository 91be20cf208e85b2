//! Only an ending that is known to be good makes a reply complete, and no other runs a call.

use grinta_engine::conversation::{FailureClass, StopReason};
use grinta_harness::model::Reply as Scripted;

use super::deviations::{chat, stream};
use super::*;

async fn reply_to(protocol: Protocol, scripted: Scripted) -> Result<Reply, ModelFailure> {
    ask(&model(protocol, &ModelServer::start([scripted])), &[user("Go.")]).await
}

#[tokio::test]
async fn a_bad_ending_is_named_and_runs_no_call() {
    for protocol in Protocol::ALL {
        for (word, stop) in [
            ("content_filter", StopReason::Refused),
            ("refusal", StopReason::Refused),
            ("SAFETY", StopReason::Refused),
            ("content_filter: RECITATION", StopReason::Refused),
            ("MALFORMED_FUNCTION_CALL", StopReason::Malformed),
            ("function_call_filter: MALFORMED_FUNCTION_CALL", StopReason::Malformed),
            ("reasoning_deadline_exceeded", StopReason::Unknown),
            ("OTHER", StopReason::Unknown),
        ] {
            let reply = reply_to(protocol, Scripted::text("I will.").and_shell("ls").ended(word)).await.unwrap();
            assert_eq!((reply.stop, reply.stop_detail.as_str(), reply.calls.len()), (stop, word, 0), "{protocol:?}");
        }
    }
}

#[tokio::test]
async fn other_servers_words_for_a_good_ending_are_good() {
    for word in ["stop", "STOP", "eos", "end_turn", "stop_sequence"] {
        for protocol in [Protocol::Chat, Protocol::Messages] {
            let reply = reply_to(protocol, Scripted::text("Done.").ended(word)).await.unwrap();
            assert_eq!((reply.stop, reply.stop_detail.as_str()), (StopReason::Complete, ""));
        }
    }
}

#[tokio::test]
async fn a_bad_ending_is_seen_behind_a_good_word() {
    let routed = json!({"delta": {"content": "So."}, "finish_reason": "stop", "native_finish_reason": "SAFETY"});
    let refusal = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let completed = |response| stream([json!({"type": "response.completed", "response": response})]);
    for (protocol, scripted, stop) in [
        (Protocol::Chat, chat([json!({"refusal": "No."})]), StopReason::Refused),
        (Protocol::Chat, stream([json!({"choices": [routed]})]), StopReason::Refused),
        (Protocol::Chat, Scripted::text("I will.").ended("tool_calls"), StopReason::Malformed),
        (Protocol::Messages, Scripted::text("I will.").ended("tool_use"), StopReason::Malformed),
        (Protocol::Messages, stream([json!({"type": "message_stop"})]), StopReason::Unknown),
        (Protocol::Responses, completed(json!({"output": [refusal]})), StopReason::Refused),
        (Protocol::Responses, completed(json!({"status": "incomplete"})), StopReason::Unknown),
    ] {
        assert_eq!(reply_to(protocol, scripted).await.unwrap().stop, stop);
    }
}

#[tokio::test]
async fn a_stream_that_is_closed_with_no_reason_is_whole_only_if_it_was_counted() {
    let closed = |last| Scripted::raw(format!("data: {last}\n\ndata: [DONE]\n\n"));
    let mut chunk = json!({"choices": [{"delta": {"content": "Half a"}}]});
    assert_eq!(reply_to(Protocol::Chat, closed(chunk.clone())).await.unwrap_err().class, FailureClass::Transient);
    chunk["usage"] = json!({"prompt_tokens": 9, "completion_tokens": 2});
    assert_eq!(reply_to(Protocol::Chat, closed(chunk)).await.unwrap().stop, StopReason::Complete);
}

#[tokio::test]
async fn a_refused_reply_is_not_sent_back() {
    for protocol in Protocol::ALL {
        let server = ModelServer::start([Scripted::text("Half of it").refused(), Scripted::text("Done.")]);
        let model = model(protocol, &server);
        let mut messages = vec![user("Go.")];
        let reply = ask(&model, &messages).await.unwrap();
        record(&mut messages, &reply);
        messages.push(user("Another way."));
        ask(&model, &messages).await.unwrap();
        assert!(!server.request(1).text.contains("Half of it"));
    }
}
