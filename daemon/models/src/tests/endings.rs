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
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 2});
    let half = json!({"choices": [{"delta": {"content": "Half a"}}]});
    let running = json!({"choices": [{"delta": {"content": "Half a"}}], "usage": usage});
    let idle = json!({"choices": [{"delta": {}}], "usage": usage});
    let closing = json!({"choices": [], "usage": usage});
    for (chunks, is_whole) in [
        (vec![&half], false),
        (vec![&running], false),
        (vec![&running, &idle], false),
        (vec![&closing, &half], false),
        (vec![&half, &idle], true),
        (vec![&running, &closing], true),
    ] {
        let events = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<Vec<_>>().concat();
        let outcome = reply_to(Protocol::Chat, Scripted::raw(format!("{events}data: [DONE]\n\n"))).await;
        let expected = if is_whole { Ok(StopReason::Complete) } else { Err(FailureClass::Transient) };
        assert_eq!(outcome.map(|reply| reply.stop).map_err(|failure| failure.class), expected, "{events}");
    }
}

#[tokio::test]
async fn a_failure_or_a_cut_is_seen_beside_a_good_reason() {
    for (field, value, expected) in [
        ("error", json!({"code": 502, "message": "Upstream died."}), Err(FailureClass::Transient)),
        ("native_finish_reason", json!("error"), Err(FailureClass::Transient)),
        ("native_finish_reason", json!("MAX_TOKENS"), Ok(StopReason::Truncated)),
        ("native_finish_reason", json!("completed"), Ok(StopReason::Complete)),
    ] {
        let choice = json!({"delta": {"content": "So"}, "finish_reason": "stop", field: value});
        let outcome = reply_to(Protocol::Chat, stream([json!({"choices": [choice]})])).await;
        assert_eq!(outcome.map(|reply| reply.stop).map_err(|failure| failure.class), expected, "{choice}");
    }
}

#[tokio::test]
async fn a_call_is_found_once_wherever_a_chunk_has_it() {
    let function = json!({"name": "shell", "arguments": "{}"});
    let calls = json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]});
    for choices in [
        vec![json!({"delta": {"function_call": function}})],
        vec![json!({"message": {"function_call": function}})],
        vec![json!({"message": calls})],
        vec![json!({"delta": calls}), json!({"message": calls})],
    ] {
        let all = choices.iter().cloned().chain([json!({"finish_reason": "stop"})]);
        let reply = reply_to(Protocol::Chat, stream(all.map(|choice| json!({"choices": [choice]})))).await.unwrap();
        let names: Vec<_> = reply.calls.iter().map(|call| call.name.as_str()).collect();
        assert_eq!((reply.stop, names), (StopReason::Complete, vec!["shell"]), "{choices:?}");
    }
}

#[tokio::test]
async fn a_completed_response_is_judged_by_its_items() {
    let done = |item| json!({"type": "response.output_item.done", "item": item});
    let said = json!({"type": "message", "content": [{"text": "So."}]});
    let remark = json!({"type": "message", "phase": "commentary", "content": [{"text": "So."}]});
    let call = json!({"type": "function_call", "call_id": "a", "name": "shell", "arguments": "{}"});
    let custom = json!({"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": "P"});
    let added = json!({"type": "response.output_item.added", "item": call});
    for (mut events, output, stop, arguments) in [
        (vec![done(said.clone()), added.clone()], json!([said, call]), StopReason::Complete, vec!["{}"]),
        (vec![done(said.clone()), done(call.clone())], json!([said, call]), StopReason::Complete, vec!["{}"]),
        (vec![done(remark.clone()), done(custom)], json!([]), StopReason::Complete, vec![r#"{"input":"P"}"#]),
        (vec![done(remark.clone()), done(said.clone())], json!([]), StopReason::Complete, vec![]),
        (vec![done(said.clone()), added], json!([]), StopReason::Malformed, vec![]),
        (vec![done(said.clone()), done(json!({"type": "local_shell_call"}))], json!([]), StopReason::Malformed, vec![]),
        (vec![done(json!({"type": "message", "status": "incomplete"}))], json!([]), StopReason::Unknown, vec![]),
        (vec![done(remark.clone())], json!([]), StopReason::Unknown, vec![]),
    ] {
        events.push(json!({"type": "response.completed", "response": {"output": output}}));
        let reply = reply_to(Protocol::Responses, stream(events.clone())).await.unwrap();
        let found: Vec<_> = reply.calls.iter().map(|call| call.arguments.as_str()).collect();
        assert_eq!((reply.stop, found), (stop, arguments), "{events:?}");
    }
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
