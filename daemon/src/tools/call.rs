//! Running a call that has been judged and allowed.

use std::sync::Arc;

use grinta_engine::conversation::ToolCall;
use grinta_engine::{Assessment, CallId, CallResult, CallStatus, Settings};
use tokio_util::sync::CancellationToken;

use super::{ToolContext, ToolError, catalogue, mcp};
use crate::blocking;
use crate::erased::{Erased, erase, restore};

/// One call of a tool, from its start to its result.
#[derive(Clone)]
pub struct Call {
    pub id: CallId,
    /// The call as the journal has it, with its arguments masked.
    pub request: ToolCall,
    /// What the call was judged, and perhaps approved, to be.
    pub assessment: Assessment,
    /// The session's settings when the call started.
    pub settings: Settings,
    pub context: Arc<ToolContext>,
    /// This fires when the call is to stop and return what it has.
    pub cancel: CancellationToken,
}

impl Call {
    /// Runs the call to its result. A call that cannot work has failed, and its output says why.
    pub async fn run(&self) -> CallResult {
        let failed = |error: ToolError| CallResult::new(CallStatus::Failed, self.context.secrets.mask(&error));
        self.try_run().await.unwrap_or_else(failed)
    }

    async fn try_run(&self) -> Result<CallResult, ToolError> {
        let arguments = self.exact_arguments().await;
        // A reboot since the call was judged may have left only the masked arguments.
        self.context.check_placeholders(&arguments, &self.assessment)?;

        let name = &self.request.name;
        match catalogue::find(name) {
            Some(tool) => tool.run(&arguments, self).await,
            None if name.starts_with(mcp::PREFIX) => mcp::run(name, &arguments, self).await,
            None => Err(format!("The tool {name} is no longer available.")),
        }
    }

    async fn exact_arguments(&self) -> String {
        // Nearly every call holds no secret, and is spared the change of thread.
        if !grinta_policy::may_hold_placeholder(&self.request.arguments) {
            return self.request.arguments.clone();
        }
        let secrets = self.context.secrets.clone();
        let request = self.request.clone();
        blocking::run(move || secrets.exact_arguments(&request)).await
    }

    /// Runs `work`, which may block and changes nothing, on a thread of its own.
    ///
    /// Once the call is cancelled this returns `None` at once, even if `work` is stuck on a file.
    pub(super) async fn look<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> Option<T> {
        self.look_erased(Box::new(|call| erase(work(call)))).await.map(restore)
    }

    async fn look_erased(&self, work: Box<dyn FnOnce(&Self) -> Erased + Send>) -> Option<Erased> {
        let call = Self { cancel: self.cancel.child_token(), ..self.clone() };
        // The work is also told to end if this future is dropped.
        let _abandon = call.cancel.clone().drop_guard();
        self.cancel.run_until_cancelled(blocking::run(move || work(&call))).await
    }
}
