//! One debug session at a time, over the Debug Adapter Protocol.
//!
//! An adapter that refuses a request is kept. One that breaks off or stops answering is torn down, as is one whose
//! program has ended.

mod adapters;
mod client;
mod request;
mod run;
mod startup;
mod view;

use std::collections::BTreeMap;
use std::time::Duration;

pub use adapters::{Adapter, AdapterConfig, adapters};
pub use request::{Action, Breakpoint, Request};
use run::Run;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::host::abandon;
use crate::{Error, Host};

/// A stop that comes just at the time-out gets this much longer to be described.
const DESCRIBE_WAIT: Duration = Duration::from_secs(5);

/// One session's debugger.
#[derive(Default)]
pub struct Debugger {
    configured: BTreeMap<String, AdapterConfig>,
    run: Mutex<Option<Run>>,
}

impl Debugger {
    /// Makes a debugger that knows the `configured` adapters beside those that it finds. It starts nothing.
    pub fn new(configured: BTreeMap<String, AdapterConfig>) -> Self {
        Self { configured, run: Mutex::default() }
    }

    /// Carries out a request, whose paths the host has checked.
    pub async fn run(&self, host: &dyn Host, request: &Request) -> Result<String, Error> {
        request.validate()?;
        let deadline = Instant::now() + request.timeout();
        let mut slot = self.run.lock().await;
        let mut breakpoints = String::new();
        if request.action == Action::Start {
            let configured = self.configured.clone();
            let known = host.surroundings().look(move |surroundings| adapters(surroundings, &configured)).await;
            let adapter = adapters::choose(&known, request)?;
            if let Some(earlier) = slot.take() {
                earlier.end().await?;
            }
            let (run, report) = startup::start(host, adapter, request, deadline).await?;
            *slot = Some(run);
            breakpoints = report;
        }
        let Some(run) = slot.as_ref() else {
            return Err(Error::failed("there is no debug session; `start` one"));
        };

        let seconds = request.timeout().as_secs();
        let late = |_| Err(Error::TimedOut(format!("the debug adapter gave no answer in {seconds} s.")));
        let result = match request.action {
            Action::Stop => Ok("The debug session is over.".to_owned()),
            _ => timeout_at(deadline + DESCRIBE_WAIT, run.perform(host, request, deadline)).await.unwrap_or_else(late),
        };

        let state = run.client.state();
        let output = run.client.take_output(&host.masker());
        let is_over = request.action == Action::Stop || state.terminated || state.exit_code.is_some();
        let is_lost = run.client.is_broken() || matches!(result, Err(Error::TimedOut(_)));
        match (result, slot.take_if(|_| is_over || is_lost)) {
            (Ok(text), ended) => {
                if let Some(run) = ended {
                    run.end().await?;
                }
                Ok(text + &breakpoints + &output)
            }
            (Err(error), None) => Err(error.reworded(|message| message + &output)),
            (Err(error), Some(run)) => {
                let error = abandon(&*run.client.process, error).await;
                Err(error
                    .reworded(|message| format!("{message}{output}\nThe debug session is over; `start` a new one.")))
            }
        }
    }
}
