//! The model inside the guest. It remembers nothing, since the power may go: the prompt holds its script.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::{fs, io, thread};

use grinta_harness::model::{ModelServer, Reply, Request};
use serde_json::{Value, json};

/// A session keeps its model's address, so every boot listens on this one.
const ADDRESS: &str = "127.0.0.1:8080";

/// Stands before each message that the model's answer repeats.
pub const HEARD: &str = "The model heard: ";

/// Makes this model the user's, and lets it act unasked.
pub fn config() -> String {
    let model = format!("[model]\nname = 'compatible/mock'\nbase_url = 'http://{ADDRESS}/v1'\n");
    format!("{model}[policy]\nautonomy = 'full'\n[recovery]\nmax_attempts = 10\n[guards]\ngrounding = false\n")
}

/// A call of the `shell` tool, for [`prompt`].
pub fn shell(command: &str) -> Value {
    json!({"tool": "shell", "arguments": {"command": command, "timeout_seconds": 3000}})
}

/// A prompt for which the model makes these calls in order, and then answers. In any boot but `boot` it answers at once.
pub fn prompt(boot: &str, calls: &[Value]) -> String {
    json!({"boot": boot, "calls": calls}).to_string()
}

/// Serves on other threads for as long as the guest runs.
pub fn serve() {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let server = ModelServer::respond(move |request| reply(request, boot.trim())).forget_requests();
    let listener = TcpListener::bind(ADDRESS).unwrap();

    thread::spawn(move || {
        for client in listener.incoming() {
            let client = client.unwrap();
            let upstream = TcpStream::connect(server.origin().trim_start_matches("http://")).unwrap();
            relay(&client, &upstream);
            relay(&upstream, &client);
        }
    });
}

fn relay(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        // Either side may hang up at any time.
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}

fn reply(request: &Request, boot: &str) -> Reply {
    let messages = request.user_messages();
    // `doctor` sends a prompt of its own.
    let script = serde_json::Deserializer::from_str(messages[0]).into_iter::<Value>().next();
    let script = script.and_then(Result::ok).unwrap_or_default();

    match script["calls"].get(request.results().len()) {
        Some(call) if script["boot"] == boot => Reply::call(call["tool"].as_str().unwrap(), call["arguments"].clone()),
        Some(_) | None => {
            let heard: String = messages[1..].iter().map(|message| format!("\n{HEARD}{message}")).collect();
            Reply::text(format!("All done.{heard}"))
        }
    }
}
