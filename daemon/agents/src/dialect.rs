//! What a protocol must be able to do, so that one loop can run an agent of either.

use serde_json::Value;

use crate::failure::Failure;
use crate::rpc::{Message, Outcome};
use crate::transcript::Transcript;

/// Turns one protocol's messages into entries of a [`Transcript`], and does no I/O.
pub(crate) trait Dialect: Send {
    /// Begins the handshake, which ends with [`Transcript::started`].
    fn open(&mut self, transcript: &mut Transcript);
    /// Sends a prompt, which ends with [`Transcript::answered`].
    fn prompt(&mut self, text: String, transcript: &mut Transcript);
    /// Asks the agent to end the open prompt.
    fn cancel(&mut self, transcript: &mut Transcript);

    /// Takes the agent's response to a request of Grinta's, which called `method`.
    fn on_response(&mut self, method: &str, outcome: Outcome, transcript: &mut Transcript) -> Result<(), Failure>;
    /// Takes a notification from the agent.
    fn on_notification(&mut self, method: &str, params: Value, transcript: &mut Transcript) -> Result<(), Failure>;
    /// Takes a request from the agent. It must be answered, now or once the engine has decided.
    fn on_request(&mut self, id: Value, method: &str, params: Value, transcript: &mut Transcript);
    /// Is called once the agent has said nothing for a moment.
    fn on_lull(&mut self, _transcript: &mut Transcript) {}

    /// Reads one line of the agent's stdout, and passes it to one of the methods above.
    fn on_line(&mut self, line: &[u8], transcript: &mut Transcript) -> Result<(), Failure> {
        match Message::parse(line)? {
            Some(Message::Request { id, method, params }) => self.on_request(id, &method, params, transcript),
            Some(Message::Notification { method, params }) => self.on_notification(&method, params, transcript)?,
            Some(Message::Response { id, outcome }) => {
                if let Some(method) = transcript.take_awaited(&id) {
                    self.on_response(&method, outcome, transcript)?;
                }
            }
            None => {}
        }
        Ok(())
    }
}
