//! The one place where wire types meet domain types.

mod event;
mod names;
mod session;

pub use event::{durable_event, event_of, live_event, persistence_event, usage};
pub use names::Wire;
pub use session::{session, unreadable_session};
use tonic::{Code, Status};

use crate::error::{Error, Kind};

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
        Self::new(code, error.to_string())
    }
}

pub fn dollars(micros: u64) -> f64 {
    micros as f64 / 1e6
}
