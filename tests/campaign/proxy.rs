//! Has each job in a sandbox fetch a page of the campaign's own server through the sandbox's proxy.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use grinta_harness::model::ModelServer;

use crate::ledger::Ledger;
use crate::site::Site;
use crate::tally::Fault;

/// The tally's name for the pages that came whole.
pub const PAGES: &str = "pages fetched through a sandbox's proxy";
const PATH: &str = "/page";
const CONTENT: &str = "from outside the sandbox";
const ADDRESS_TOPIC: &str = "page";
const ANSWERS_TOPIC: &str = "proxied";

/// Has `server` serve the page, and tells the jobs where it is.
pub fn publish(server: &ModelServer, ledger: &Ledger) {
    server.publish(PATH, CONTENT.into());
    ledger.note(ADDRESS_TOPIC, format!("{}{PATH}", server.origin()).into());
}

/// Fetches the page and notes the answer, if this process has a proxy. Only a sandbox gives it one.
pub fn fetch(ledger: &Ledger) {
    let Ok(proxy) = std::env::var("HTTP_PROXY") else { return };
    let page = ledger.notes(ADDRESS_TOPIC).remove(0);
    let exchange = || {
        let mut stream = TcpStream::connect(proxy.trim_start_matches("http://").trim_end_matches('/'))?;
        stream.write_all(format!("GET {} HTTP/1.1\r\n\r\n", page.as_str().unwrap()).as_bytes())?;
        let mut answer = Vec::new();
        let mut piece = [0; 512];
        while !String::from_utf8_lossy(&answer).contains(CONTENT)
            && let length @ 1.. = stream.read(&mut piece)?
        {
            answer.extend(&piece[..length]);
        }
        io::Result::Ok(String::from_utf8_lossy(&answer).into_owned())
    };
    // The gateway may have been killed.
    ledger.note(ANSWERS_TOPIC, exchange().unwrap_or_default().into());
}

/// Checks that the proxy gave each job the server's answer, as far as it lived to, and never a refusal.
pub fn audit(site: &Site) {
    const GOOD_START: &str = "HTTP/1.1 200";
    for answer in site.ledger.notes(ANSWERS_TOPIC) {
        let answer = answer.as_str().unwrap();
        site.tally.add(PAGES, answer.contains(CONTENT).into());
        if !answer.starts_with(GOOD_START) && !GOOD_START.starts_with(answer) {
            site.tally.fault(Fault::FalseResult, format!("for a listed host, a sandbox's proxy answered {answer:?}"));
        }
    }
}
