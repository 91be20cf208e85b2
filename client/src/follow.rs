//! A session's events as one stream that outlives the daemon.
//!
//! Whatever happens to the connection, each journalled event comes once, in order, and an event that
//! was already shown as provisional comes with `repeat` set.

use std::collections::VecDeque;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Event, WatchRequest};
use tonic::Streaming;

use crate::connection::{Connection, Outage, RETURN_WAIT};
use crate::error::{Result, daemon_is_gone};

/// One item of a followed session: an event, or a change in the connection to the daemon.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "nearly every update is an event")]
pub enum Update {
    Event(Event),
    /// The daemon is gone. Live deltas that no journalled event has replaced are void.
    Lost,
    /// A daemon answers again.
    Back,
    /// The provisional events that were never repeated with a `seq` died with the daemon: forget them.
    Retracted,
}

impl Update {
    /// Returns the line that a headless command prints for a change in the connection. It is empty for an event.
    pub fn notice(&self) -> String {
        let seconds = RETURN_WAIT.as_secs();
        let host = crate::remote::host().map(|host| &host.name);
        match self {
            Self::Event(_) => String::new(),
            Self::Lost if let Some(host) = host => {
                format!("! the link to {host} is lost; trying for up to {seconds} s to reconnect")
            }
            Self::Back if let Some(host) = host => format!("the link to {host} is back"),
            Self::Lost => format!("! the daemon is gone; waiting up to {seconds} s for it to come back"),
            Self::Back => "the daemon is back".to_owned(),
            Self::Retracted => "! the events above that were not yet on disk died with the daemon".to_owned(),
        }
    }
}

/// Which session to follow, from which event, and how.
#[derive(Clone, Debug)]
pub struct Follow {
    /// The session's whole id, since a prefix or a name can come to mean another session.
    pub id: String,
    pub from_seq: u64,
    /// Whether streamed text and output are delivered too.
    pub live: bool,
    /// How long to wait for a lost daemon before failing. `None` waits for ever.
    pub max_outage: Option<Duration>,
}

impl Follow {
    /// Returns the stream of updates. It ends only after an error, and its `next` is safe to cancel.
    pub fn start(self, connection: &Connection) -> BoxStream<'static, Result<Update>> {
        let follower = Follower {
            connection: connection.clone(),
            cursor: Cursor { next_seq: self.from_seq.max(1), ..Cursor::default() },
            follow: self,
            events: None,
            outage: None,
        };
        futures::stream::try_unfold(follower, |mut follower| async { Ok(Some((follower.next().await?, follower))) })
            .boxed()
    }
}

/// The state behind the stream that [`Follow::start`] returns.
struct Follower {
    connection: Connection,
    follow: Follow,
    cursor: Cursor,
    /// The open `Watch` stream, or `None` while there is no daemon.
    events: Option<Streaming<Event>>,
    outage: Option<Outage>,
}

impl Follower {
    async fn next(&mut self) -> Result<Update> {
        loop {
            if let Some(update) = self.cursor.ready.pop_front() {
                return Ok(update);
            }
            let failure = match &mut self.events {
                Some(events) => match events.message().await {
                    Ok(Some(event)) => {
                        self.cursor.accept(event);
                        continue;
                    }
                    Ok(None) => None,
                    Err(status) => Some(status),
                },
                None => {
                    if let Some(outage) = &self.outage {
                        outage.pause().await?;
                    }
                    match self.connection.sessions().watch(self.request()).await {
                        Ok(response) => {
                            self.events = Some(response.into_inner());
                            if self.outage.take().is_some() {
                                self.cursor.ready.push_back(Update::Back);
                            }
                            continue;
                        }
                        Err(status) => Some(status),
                    }
                }
            };
            if let Some(status) = failure.filter(|status| !daemon_is_gone(status)) {
                return Err(status.into());
            }

            self.events = None;
            self.cursor.resent = 0;
            if self.outage.is_none() {
                self.outage = Some(Outage::begin(self.follow.max_outage));
                return Ok(Update::Lost);
            }
        }
    }

    fn request(&self) -> WatchRequest {
        let Follow { id, live, .. } = &self.follow;
        WatchRequest { session: id.clone(), from_seq: self.cursor.next_seq, follow: true, live: *live }
    }
}

/// Remembers what has been delivered, so that a new `Watch` stream neither skips nor repeats an event.
#[derive(Default)]
struct Cursor {
    next_seq: u64,
    /// The events that were delivered as provisional and have not yet been seen on disk. The daemon's backlog bounds
    /// their number.
    unconfirmed: VecDeque<Option<Kind>>,
    /// How many of the unconfirmed events the present stream has sent.
    resent: usize,
    /// The updates that wait to be delivered.
    ready: VecDeque<Update>,
}

impl Cursor {
    fn accept(&mut self, mut event: Event) {
        if let Some(seq) = event.seq {
            self.next_seq = seq + 1;
            // A new daemon does not know what the old one showed, so its flag is not enough.
            event.repeat = self.unconfirmed.pop_front_if(|shown| *shown == event.kind).is_some();
            if event.repeat {
                self.resent = self.resent.saturating_sub(1);
            } else {
                self.retract();
            }
        } else if event.provisional {
            match self.unconfirmed.get(self.resent) {
                Some(shown) if *shown == event.kind => {
                    self.resent += 1;
                    return;
                }
                Some(_) => self.retract(),
                None => {}
            }
            self.unconfirmed.push_back(event.kind.clone());
            self.resent += 1;
        }
        self.ready.push_back(Update::Event(event));
    }

    /// Forgets the unconfirmed events, and tells the reader to do the same.
    fn retract(&mut self) {
        if !self.unconfirmed.is_empty() {
            self.unconfirmed.clear();
            self.resent = 0;
            self.ready.push_back(Update::Retracted);
        }
    }
}

#[cfg(test)]
mod tests {
    use grinta_proto::v1::Compacted;

    use super::*;

    /// `1a` is event `a` with seq 1, `?a` is provisional, and `|` breaks the stream. In what is
    /// delivered, `=` stands for a repeat and `!` for a retraction.
    fn check(received: &str, delivered: &str) {
        let mut cursor = Cursor::default();
        for word in received.split(' ') {
            if word == "|" {
                cursor.resent = 0;
                continue;
            }
            let seq = word[..1].parse().ok();
            let summary = word[1..].to_owned();
            let kind = Some(Kind::Compacted(Compacted { summary, ..Compacted::default() }));
            cursor.accept(Event { seq, provisional: seq.is_none(), kind, ..Event::default() });
        }
        let words = cursor.ready.iter().map(|update| match update {
            Update::Event(Event { seq, repeat, kind: Some(Kind::Compacted(event)), .. }) => {
                let seq = seq.map_or("?".to_owned(), |seq| seq.to_string());
                format!("{}{seq}{}", if *repeat { "=" } else { "" }, event.summary)
            }
            _ => "!".to_owned(),
        });
        assert_eq!(words.collect::<Vec<_>>().join(" "), delivered);
    }

    #[test]
    fn a_provisional_event_is_shown_once_even_across_a_broken_stream() {
        check("1a ?b ?c 2b 3c 4d", "1a ?b ?c =2b =3c 4d");
        check("?a ?b | 1a 2b", "?a ?b =1a =2b");
        check("?a ?b | ?a ?b ?c 1a 2b 3c", "?a ?b ?c =1a =2b =3c");
        check("?a ?a 1a 2a 3a", "?a ?a =1a =2a 3a");
    }

    #[test]
    fn provisional_events_that_died_with_the_daemon_are_retracted() {
        check("?a ?b | 1a 2x 3b", "?a ?b =1a ! 2x 3b");
        check("?a | ?x 1x", "?a ! ?x =1x");
    }
}
