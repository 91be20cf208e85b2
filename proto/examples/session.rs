//! Creates a session, follows its turn across disconnects, and answers its approvals.
//!
//! ```sh
//! grinta daemon start
//! cargo run -p grinta-proto --example session -- new "make the tests pass"
//! cargo run -p grinta-proto --example session -- join ID FROM_SEQ
//! ```

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use grinta_proto::Endpoint;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::sessions_client::SessionsClient;
use grinta_proto::v1::{
    Answer, AnswerRequest, ApprovalRequested, Autonomy, CreateRequest, Environment, Level, SessionOptions, TurnEnded,
    TurnOutcome, WatchRequest,
};
use tonic::transport::Channel;
use tonic::{Code, Status};

type Sessions = SessionsClient<Channel>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut sessions = Sessions::new(Endpoint::locate(None)?.connect().await?);
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (session, mut next_seq) = match args.as_slice() {
        [verb, prompt] if verb == "new" => (create(&mut sessions, prompt).await?, 1),
        [verb, session, from_seq] if verb == "join" => (session.clone(), from_seq.parse()?),
        _ => return Err("usage: session new PROMPT | session join ID FROM_SEQ".into()),
    };
    println!("session {session}");
    loop {
        match follow(&mut sessions, &session, &mut next_seq).await {
            Ok(end) => {
                println!("answer {:?}", end.answer);
                return Ok(ExitCode::from(u8::from(end.outcome() != TurnOutcome::Finished)));
            }
            // tonic reports a broken connection under several codes, but always with a source.
            Err(status) if status.code() == Code::Unavailable || status.source().is_some() => {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            Err(status) => return Err(status.into()),
        }
    }
}

/// Starts a session in this directory, with the configured model, that asks before every change.
async fn create(sessions: &mut Sessions, prompt: &str) -> Result<String, Box<dyn Error>> {
    let request = CreateRequest {
        workspace: std::env::current_dir()?.display().to_string(),
        environment: Some(Environment { variables: std::env::vars().collect(), umask: None }),
        options: Some(SessionOptions { autonomy: Autonomy::Conservative.into(), ..SessionOptions::default() }),
        prompt: prompt.to_owned(),
        ..CreateRequest::default()
    };
    Ok(sessions.create(request).await?.into_inner().session.unwrap_or_default().id)
}

/// Follows one stream. The cursor passes an event only once it is dealt with.
async fn follow(sessions: &mut Sessions, session: &str, next_seq: &mut u64) -> Result<TurnEnded, Status> {
    let request = WatchRequest { session: session.to_owned(), from_seq: *next_seq, follow: true, live: false };
    let mut events = sessions.watch(request).await?.into_inner();
    while let Some(event) = events.message().await? {
        let Some(seq) = event.seq else { continue };
        if let Some(Kind::ApprovalRequested(asked)) = &event.kind {
            answer(sessions, session, asked).await?;
        }
        println!("event {seq}");
        *next_seq = seq + 1;
        if let Some(Kind::TurnEnded(end)) = event.kind {
            return Ok(end);
        }
    }
    Err(Status::unavailable("the stream ended"))
}

/// Allows ordinary work, and denies anything riskier.
async fn answer(sessions: &mut Sessions, session: &str, asked: &ApprovalRequested) -> Result<(), Status> {
    let answer = if matches!(asked.level(), Level::ReadOnly | Level::Ordinary) { Answer::Once } else { Answer::Deny };
    let request =
        AnswerRequest { session: session.into(), action: asked.action, answer: answer.into(), ..Default::default() };
    match sessions.answer(request).await {
        // With this code another client, or an earlier run of this one, answered first.
        Err(status) if status.code() != Code::FailedPrecondition => Err(status),
        _ => Ok(()),
    }
}
