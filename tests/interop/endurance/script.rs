//! A model that works through the steps, and whose server meets it with a fault now and then.

use std::collections::VecDeque;
use std::sync::mpsc::Sender;

use grinta_harness::model::{Hold, Reply, Request};
use serde_json::json;

use super::faults::{self, Fault};
use super::{MILESTONES, STEPS, TASK};

/// The faults come this many steps apart.
const FAULT_INTERVAL: usize = 67;

pub struct Script {
    step: usize,
    /// The request that the present step answered. If it comes again, that answer was lost.
    answered: String,
    faults_left: VecDeque<Fault>,
    next_fault_at: usize,
    /// The fault that the server has now.
    fault: Option<Fault>,
    /// Gets a hold on the reply of each milestone.
    milestones: Sender<Hold>,
}

impl Script {
    pub fn new(milestones: Sender<Hold>) -> Self {
        let faults_left = faults::all().into();
        Self { step: 0, answered: String::new(), faults_left, next_fault_at: FAULT_INTERVAL, fault: None, milestones }
    }

    pub fn reply(&mut self, request: &Request) -> Reply {
        let wants_summary = request.tools().is_empty();
        if request.text == self.answered {
            return self.work();
        }
        if self.step == self.next_fault_at && !wants_summary {
            self.next_fault_at += FAULT_INTERVAL;
            self.fault = self.faults_left.pop_front();
        }
        match &mut self.fault {
            Some(Fault::Replies(replies)) if !replies.is_empty() => return replies.remove(0),
            Some(Fault::UntilCompacted(reply)) if !wants_summary => return reply.clone(),
            _ => self.fault = None,
        }
        if wants_summary {
            return Reply::text(format!("Summary up to step {}.", self.step));
        }

        assert!(request.user_messages()[0].starts_with(TASK));
        self.step += 1;
        self.answered.clone_from(&request.text);
        if !MILESTONES.contains(&self.step) {
            return self.work();
        }
        let hold = Hold::new();
        self.milestones.send(hold.clone()).unwrap();
        self.work().held(&hold)
    }

    fn work(&self) -> Reply {
        let step = self.step;
        let reply = match step % 100 {
            _ if step > STEPS => Reply::text(format!("Done, with {} faults left.", self.faults_left.len())),
            0 => Reply::shell(format!("echo {step} >>steps")),
            _ => Reply::call("read_file", json!({"path": format!("text{}", step % 10)})),
        };
        reply.reasoning(format!("Step {step}."))
    }
}
