//! The server's threads: one that accepts, and one for each connection.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::http::{Connection, Incoming};
use super::reply::Fault;
use super::{Protocol, Reply, Request, Shared, events, gemini, rules};

const PING_INTERVAL: Duration = Duration::from_millis(25);

/// Gives each connection a thread, until the server is dropped.
pub(super) fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (number, stream) in listener.incoming().flatten().enumerate() {
        let mut state = shared.state();
        if state.closed {
            return;
        }
        state.accepted += 1;
        state.connections.insert(number, stream.try_clone().expect("a free descriptor"));
        let shared = Arc::clone(shared);
        thread::spawn(move || {
            // Every connection ends in an error: the client's leaving, or a scripted fault.
            let _ = converse(&stream, &shared);
            shared.state().connections.remove(&number);
        });
    }
}

/// Answers one connection's requests in turn.
fn converse(stream: &TcpStream, shared: &Shared) -> io::Result<()> {
    let mut connection = Connection::new(stream)?;
    loop {
        let incoming = connection.read_request()?;
        let Some(protocol) = protocol(&incoming) else {
            send_document(&incoming, &mut connection, shared)?;
            continue;
        };
        let (request, reply) = decide(Request::new(protocol, incoming), shared);
        play(&reply, &request, &mut connection, shared)?;
        if reply.is_last_on_connection {
            return connection.read_request().map(drop);
        }
    }
}

/// Gives the protocol whose route a request is posted to. Azure has its deployments where others have `/v1`.
fn protocol(incoming: &Incoming) -> Option<Protocol> {
    let path = incoming.target.split('?').next().filter(|_| incoming.method == "POST")?;
    if gemini::model(path).is_some() {
        return Some(Protocol::Gemini);
    }
    let in_deployment = || Some(path.split_once("/deployments/")?.1.split_once('/')?.1);
    match path.split_once("/v1/").map(|(_, route)| route).or_else(in_deployment)? {
        "chat/completions" => Some(Protocol::Chat),
        "messages" => Some(Protocol::Messages),
        "responses" => Some(Protocol::Responses),
        _ => None,
    }
}

/// Answers a request that is for no reply: with a count of its tokens if it asks for one, or with the document that is
/// published at its path, or with 404.
fn send_document(incoming: &Incoming, connection: &mut Connection, shared: &Shared) -> io::Result<()> {
    let tokens = incoming.body.len() / 4;
    let document = match incoming.target.split('?').next().unwrap_or_default() {
        _ if incoming.method == "GET" => shared.state().documents.get(&incoming.target).cloned(),
        path if path.ends_with("/messages/count_tokens") => Some(json!({"input_tokens": tokens})),
        path if path.ends_with(":countTokens") => Some(json!({"totalTokens": tokens})),
        _ => None,
    };
    if let Some(document) = document {
        connection.begin(200, &[("content-type".to_owned(), "application/json".to_owned())])?;
        connection.chunk(document.to_string().as_bytes())?;
    } else {
        connection.begin(404, &[])?;
        connection.chunk(br#"{"error":{"message":"no such route"}}"#)?;
    }
    connection.end()
}

/// Records a request, and chooses its reply: a refusal, or else the script's next.
fn decide(mut request: Request, shared: &Shared) -> (Arc<Request>, Reply) {
    let verdict = rules::check(&request);
    // Held from here, so that requests take replies in the order of their numbers.
    let mut script = shared.script.lock().expect("the script's panics are caught");
    let (request, refusal) = shared.update(|state| {
        request.number = state.received;
        let request = Arc::new(request);
        state.received += 1;
        if !state.forgetful {
            state.requests.push(Arc::clone(&request));
        }
        let refusal = if state.key.is_some() && state.key.as_deref() != request.key() {
            Some(Reply::refusal(401, &format!("Incorrect API key provided: {}", request.key().unwrap_or("none"))))
        } else if let Err(reason) = verdict {
            state.rejections.push(format!("request {}: {reason}", request.number));
            Some(Reply::refusal(400, &reason))
        } else {
            let exceeded = state.context_tokens.filter(|&limit| request.tokens() > limit);
            exceeded.map(|limit| rules::overflow(&request, limit)).or_else(|| state.quirks.refusal(&request))
        };
        (request, refusal)
    });
    let reply = refusal.unwrap_or_else(|| {
        catch_unwind(AssertUnwindSafe(|| script(&request)))
            .unwrap_or_else(|_| Reply::refusal(400, "the script panicked"))
    });
    (request, reply)
}

/// Sends a reply, with the pauses and the fault that it is scripted to have.
fn play(reply: &Reply, request: &Request, connection: &mut Connection, shared: &Shared) -> io::Result<()> {
    let abandoned = || shared.state().closed;
    if let Some(hold) = &reply.held {
        hold.pass(abandoned);
    }
    if reply.fault == Some(Fault::Silent) {
        return suffer(Fault::Silent, request.protocol, connection, shared);
    }
    if let Some((status, body)) = &reply.verbatim {
        connection.begin(*status, &reply.headers)?;
        connection.chunk(body)?;
        return connection.end();
    }

    connection.begin(200, &reply.headers)?;
    let seen_tokens = shared.state().quirks.seen_tokens(request);
    let events = events::of(reply, request, seen_tokens);
    for (position, event) in events.all.iter().enumerate() {
        if position == events.middle {
            if let Some(hold) = &reply.paused {
                connection.flush()?;
                hold.pass(abandoned);
            }
            if let Some(duration) = reply.buffered {
                let began = Instant::now();
                while began.elapsed() < duration {
                    ping(request.protocol, connection)?;
                }
            }
            if let Some(fault) = reply.fault {
                return suffer(fault, request.protocol, connection, shared);
            }
        }
        if let Some(pace) = reply.pace {
            connection.flush()?;
            thread::sleep(pace);
        }
        connection.chunk(event.as_bytes())?;
    }
    connection.end()
}

/// Sends one ping, and waits until the next is due.
fn ping(protocol: Protocol, connection: &mut Connection) -> io::Result<()> {
    connection.chunk(events::ping(protocol).as_bytes())?;
    connection.flush()?;
    thread::sleep(PING_INTERVAL);
    Ok(())
}

/// Ends a reply with `fault`. An error means that the connection is to be closed.
fn suffer(fault: Fault, protocol: Protocol, connection: &mut Connection, shared: &Shared) -> io::Result<()> {
    match fault {
        Fault::Cut => return connection.end(),
        Fault::Failing => {
            return connection.chunk(events::overloaded(protocol).as_bytes()).and_then(|()| connection.end());
        }
        Fault::Dropped => return connection.flush().and(Err(io::ErrorKind::ConnectionAborted.into())),
        Fault::Silent | Fault::Stalled => connection.wait_for_hangup(),
        Fault::Pinging => while ping(protocol, connection).is_ok() {},
    }
    shared.update(|state| state.hangups += 1);
    Err(io::ErrorKind::ConnectionAborted.into())
}
