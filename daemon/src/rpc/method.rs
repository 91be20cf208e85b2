//! What a method's name says, to the layers that see a call before any service does.

use http::Uri;

/// These change nothing. A method that is not listed is taken to.
const LOOKING: &str = "Check Watch Get Wait List WatchList ListEvents Diff Status Health Cost Export Risk ListKeys \
    ServerReflectionInfo";
/// These last as long as their client or a session likes.
const STREAMS: &str = "Watch Wait WatchList Terminal Diff Export ServerReflectionInfo";

pub fn only_looks(uri: &Uri) -> bool {
    is_among(LOOKING, uri)
}

pub fn is_stream(uri: &Uri) -> bool {
    is_among(STREAMS, uri)
}

fn is_among(methods: &str, uri: &Uri) -> bool {
    uri.path().rsplit_once('/').is_some_and(|(_, name)| methods.split(' ').any(|method| method == name))
}
