//! Keeps an agent from approving its own request or starting a freer session.
//!
//! A process inside one of this daemon's lineages may look, and nothing more.

use std::sync::Arc;

use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Status};

use crate::daemon::Daemon;
use crate::error::{Error, Kind};

/// The methods that change nothing. One that is not listed is taken to.
const LOOKING: &str = "Check Watch Get Wait List WatchList ListEvents Diff Status Health Cost Export Risk ListKeys \
    ServerReflectionInfo";

/// Marks a request that changes something, since an interceptor is not shown the method.
#[derive(Clone)]
struct Mutating;

pub fn classify<Body>(mut request: http::Request<Body>) -> http::Request<Body> {
    let method = request.uri().path().rsplit('/').next().unwrap_or_default();
    if !LOOKING.split(' ').any(|looking| looking == method) {
        request.extensions_mut().insert(Mutating);
    }
    request
}

pub fn refuse(daemon: Arc<Daemon>) -> impl FnMut(Request<()>) -> Result<Request<()>, Status> + Clone {
    move |request| {
        let owner = request.extensions().get::<Mutating>().and_then(|_| {
            let pid = request.extensions().get::<UdsConnectInfo>()?.peer_cred?.pid()?;
            daemon.supervisor.owner_of(pid.try_into().ok()?)
        });
        let Some(owner) = owner else { return Ok(request) };
        tracing::warn!(session = owner, "INSIDER_REFUSED");
        let message = format!("this command runs inside session {owner}, and from there Grinta can only be looked at");
        Err(Error::new(Kind::Forbidden, message).hint("a person has to run it, from a terminal of their own").into())
    }
}
