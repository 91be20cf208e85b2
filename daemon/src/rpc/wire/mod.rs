//! The one place where wire types meet domain types.

mod event;
mod names;
mod session;

pub use event::{durable_event, event_of, live_event, persistence_event, usage};
pub use names::Wire;
pub use session::{session, unreadable_session};
use tonic::{Code, Status};

use crate::error::{Error, Kind};

/// A status travels in headers, of which gRPC clients take 8 KiB, and a byte may be spelled as three there. A longer
/// message or hint, as one that quotes a long input can be, is cut.
const STATUS_LINE_BYTES: usize = 1200;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error.kind {
            Kind::Invalid => Code::InvalidArgument,
            Kind::NotFound => Code::NotFound,
            Kind::NameTaken => Code::AlreadyExists,
            Kind::WorkspaceBusy => Code::Aborted,
            Kind::WrongState => Code::FailedPrecondition,
            Kind::Forbidden => Code::PermissionDenied,
            Kind::Exhausted => Code::ResourceExhausted,
            Kind::Unreadable => Code::DataLoss,
            Kind::ShuttingDown => Code::Unavailable,
            Kind::Internal => Code::Internal,
        };
        Self::new(code, Error { message: clip(error.message), hint: error.hint.map(clip), ..error }.to_string())
    }
}

/// Keeps both ends, since the cause may come before the input or after it.
fn clip(line: String) -> String {
    if line.len() <= STATUS_LINE_BYTES {
        return line;
    }
    let half = STATUS_LINE_BYTES / 2;
    format!("{}…{}", &line[..line.floor_char_boundary(half)], &line[line.ceil_char_boundary(line.len() - half)..])
}

pub fn dollars(micros: u64) -> f64 {
    micros as f64 / 1e6
}
