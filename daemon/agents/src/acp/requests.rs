//! What an agent asks of its client: permission, files and terminals.

use agent_client_protocol::JsonRpcMessage;
use agent_client_protocol::v1::schema::{
    AgentRequest, CreateTerminalRequest, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde_json::{Value, json};

use super::{Acp, updates};
use crate::intent::{Intent, Subject};
use crate::rpc::{Fault, INVALID_PARAMS};
use crate::services::{Service, TerminalRequest};
use crate::text;
use crate::transcript::{Grant, Step, Ticket, Transcript};

impl Acp {
    pub(super) fn take_request(
        &mut self,
        id: &Value,
        method: &str,
        params: &Value,
        transcript: &mut Transcript,
    ) -> Result<(), Fault> {
        let request = AgentRequest::parse_message(method, params);
        let request = request.map_err(|error| Fault::new(i32::from(error.code).into(), error))?;
        let id = id.clone();
        let (terminal, request) = match request {
            AgentRequest::RequestPermissionRequest(request) => return self.ask_permission(id, request, transcript),
            AgentRequest::ReadTextFileRequest(request) => {
                let intent = Intent::new("read_file", Subject::Read(vec![request.path.clone()]));
                transcript.ask_to_serve(id, intent, Service::Read(request));
                return Ok(());
            }
            AgentRequest::WriteTextFileRequest(request) => {
                let intent = Intent::new("write_file", Subject::Write(vec![request.path.clone()]));
                transcript.ask_to_serve(id, intent, Service::Write(request));
                return Ok(());
            }
            AgentRequest::CreateTerminalRequest(request) => {
                let (intent, argv) = command(&request);
                transcript.ask_to_serve(id, intent, Service::Run { argv, request });
                return Ok(());
            }
            AgentRequest::TerminalOutputRequest(request) => (request.terminal_id, TerminalRequest::Output),
            AgentRequest::WaitForTerminalExitRequest(request) => (request.terminal_id, TerminalRequest::Wait),
            AgentRequest::KillTerminalRequest(request) => (request.terminal_id, TerminalRequest::Kill),
            AgentRequest::ReleaseTerminalRequest(request) => (request.terminal_id, TerminalRequest::Release),
            _ => return Err(Fault::unknown_method(method)),
        };
        let service = Service::Terminal { terminal: terminal.to_string(), request };
        transcript.steps.push_back(Step::Serve { id, call: None, service });
        Ok(())
    }

    /// Agents name their options as they like, so only the kind counts. "Always" is never chosen where
    /// "once" is offered, since the agent would stop asking.
    fn ask_permission(
        &mut self,
        id: Value,
        request: RequestPermissionRequest,
        transcript: &mut Transcript,
    ) -> Result<(), Fault> {
        use PermissionOptionKind::{AllowAlways, AllowOnce, RejectAlways, RejectOnce};
        let choose = |kinds: [PermissionOptionKind; 2]| {
            let option = kinds.iter().find_map(|kind| request.options.iter().find(|option| option.kind == *kind))?;
            Some(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone())))
        };
        let yes = choose([AllowOnce, AllowAlways]).ok_or_else(|| Fault::new(INVALID_PARAMS, "no option allows it"))?;
        let no = choose([RejectOnce, RejectAlways]).unwrap_or(RequestPermissionOutcome::Cancelled);
        let [yes, no] = [yes, no].map(|outcome| json!(RequestPermissionResponse::new(outcome)));

        let key = self.merge(request.tool_call);
        let intent = updates::intent(&self.calls[&key], &transcript.masker);
        // What describes the request is not the call's output.
        self.calls.entry(key.clone()).and_modify(|call| call.content.clear());
        transcript.ask(Some(&key), intent, Ticket { id, yes: Grant::Reply(yes), no: Ok(no) });
        Ok(())
    }
}

/// What the policy reads, and what is run. Agents send either a program with arguments or a whole command line.
fn command(request: &CreateTerminalRequest) -> (Intent, Vec<String>) {
    let argv = match request.args.is_empty() {
        true => ["sh", "-c", &request.command].map(str::to_owned).to_vec(),
        false => [std::slice::from_ref(&request.command), &request.args].concat(),
    };
    let mut intent = Intent::program(&argv, request.cwd.clone());
    // A variable can change what a command does.
    if let (Subject::Shell { command, .. }, false) = (&mut intent.subject, request.env.is_empty()) {
        let variables = request.env.iter().map(|variable| format!("{}={}", variable.name, variable.value));
        *command = text::command_line(
            &["env".to_owned()].into_iter().chain(variables).chain(argv.clone()).collect::<Vec<_>>(),
        );
    }
    (intent, argv)
}
