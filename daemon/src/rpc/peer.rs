//! Who is calling.

use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

/// The socket's mode says the same, but a mode can be changed, and root ignores it.
pub fn same_user(request: Request<()>) -> Result<Request<()>, Status> {
    let peer = request.extensions().get::<UdsConnectInfo>().and_then(|connection| connection.peer_cred);
    if peer.is_some_and(|peer| peer.uid() == nix::unistd::geteuid().as_raw()) {
        Ok(request)
    } else {
        Err(Status::permission_denied("this daemon serves another user\nhint: use a state directory of your own"))
    }
}
