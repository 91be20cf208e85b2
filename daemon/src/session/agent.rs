//! The effects that drive a third-party agent. One task runs each of its processes.

use std::sync::Arc;

use grinta_agents::{Agent, Heard, Host, Order};
use grinta_engine::agent::{AgentEffect, Report, Resume};
use grinta_engine::event::Runner;
use grinta_engine::{Effect, Input};
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::{Actor, Context};
use crate::directory::Live;

/// The way to the task of the agent's present run.
pub(super) type Orders = Option<mpsc::UnboundedSender<Order>>;

impl Actor {
    /// `held` are the effects that wait for the disk. Gives an input if there is no task to answer.
    pub(super) fn drive_agent(&mut self, effect: AgentEffect, held: &mut Vec<Effect>) -> Option<Input> {
        let order = match effect {
            AgentEffect::Start { run, resume } => {
                let (sender, orders) = mpsc::unbounded_channel();
                self.agent = Some(sender);
                self.tasks.spawn(supervise(self.context.clone(), run, resume, orders).in_current_span());
                return None;
            }
            AgentEffect::Prompt(text) => Order::Prompt(text),
            AgentEffect::Permit { action, allow } => Order::Permit { action, allow },
            AgentEffect::Stop => {
                let dropped: Vec<_> = held.extract_if(.., |effect| matches!(effect, Effect::Agent(_))).collect();
                if let Some(Effect::Agent(AgentEffect::Start { run, .. })) = dropped.first() {
                    let report = Report::Gone { runner: Runner::Agent, detail: String::new(), output: Vec::new() };
                    return Some(Input::Agent { run: *run, report });
                }
                Order::Stop
            }
        };
        // A task that has ended has said so, and the engine is about to hear it.
        let _ = self.agent.as_ref()?.send(order);
        None
    }
}

async fn supervise(context: Arc<Context>, run: u64, resume: Resume, mut orders: mpsc::UnboundedReceiver<Order>) {
    let environment = context.environment();
    let host = Host {
        supervisor: context.daemon.supervisor.clone(),
        owner: context.id().to_owned(),
        workspace: context.workspace.clone(),
        env: environment.for_tools(&[]),
        umask: environment.umask(),
        masker: context.masker(),
    };
    let launch = context.setup.agent.clone().expect("only a session with an agent starts one");
    let mut agent = match Agent::start(host, launch, &resume).await {
        Ok(agent) => agent,
        Err(report) => return context.post(Input::Agent { run, report: *report }),
    };
    while let Some(heard) = agent.next(&mut orders).await {
        match heard {
            Heard::Text(text) => context.live(Live::Text, &text),
            Heard::Reasoning(text) => context.live(Live::Reasoning, &text),
            Heard::Output { action, text } => context.live(Live::Output(action), &text),
            Heard::Progress(text) => context.live(Live::Progress(None), &text),
            Heard::Report(report) => deliver(&context, run, |_| report).await,
            Heard::Called { action, intent, asks } => {
                let judge = move |actor: &Actor| {
                    let (context, policy) = (&actor.context, actor.context.policy(actor.session.settings()));
                    let assessment = intent.assess(&policy, &context.masker(), &context.workspace);
                    Report::Called { action, tool: context.mask(&intent.tool), assessment, asks }
                };
                deliver(&context, run, judge).await;
            }
        }
    }
}

/// Returns once its events are published. So live text keeps its place among them, and an agent that
/// talks faster than the journal is written is held back.
async fn deliver(context: &Context, run: u64, report: impl FnOnce(&Actor) -> Report + Send + 'static) {
    let (done, published) = oneshot::channel();
    context.call(Box::new(move |actor| {
        actor.tell(Input::Agent { run, report: report(actor) });
        actor.after_commit.push(Box::new(|written| drop(done.send(written))));
    }));
    let _ = published.await;
}
