//! `grinta acp`: the Agent Client Protocol on stdio, so that an editor can use Grinta as its agent.
//!
//! An ACP session is a Grinta session under the same id. The end of stdin ends this process and nothing else.

mod content;
mod diffs;
mod ending;
mod relay;
mod requests;
mod servers;
mod settings;
mod updates;

use std::io;

use agent_client_protocol::v1::schema::{ClientNotification, ClientRequest};
use agent_client_protocol::{Agent, Lines, on_receive_notification, on_receive_request};
use futures::{SinkExt, TryStreamExt};
use grinta_proto::Endpoint;
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};

use self::requests::Server;
use crate::error::{Error, Result};
use crate::options::SessionArgs;

/// The longest line that the editor may send. A longer one ends the connection.
const LINE_BYTES: usize = 32 << 20;

/// Serves the editor until it closes stdin. The sessions that it opens are set up with `options`.
pub async fn serve(endpoint: &Endpoint, options: SessionArgs) -> Result<()> {
    let server = Server::new(endpoint.clone(), options);
    let input = FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(LINE_BYTES));
    let output = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let transport =
        Lines::new(SinkExt::<String>::sink_map_err(output, io::Error::other), input.map_err(io::Error::other));

    let for_requests = server.clone();
    let served = Agent
        .v1()
        .on_receive_request(
            async move |request: ClientRequest, responder, editor| for_requests.handle(request, responder, &editor),
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |notification: ClientNotification, _| {
                if let ClientNotification::CancelNotification(cancel) = notification {
                    server.cancel(&cancel.session_id);
                }
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(transport);

    served.await.map_err(|error| {
        Error::new(format!("the connection to the editor broke: {error}")).hint("its sessions go on; see `grinta ls`")
    })
}
