//! The `Reports` service: cost, doctor and export.

mod cost;
mod doctor;
mod export;
mod markdown;

use doctor::{Check, Health};
use grinta_proto::v1::{self, reports_server};
use tonic::{Request, Response};

use super::sessions::{environment, options};
use super::{Api, Replies, Reply};

#[tonic::async_trait]
impl reports_server::Reports for Api {
    type ExportStream = Replies<v1::ExportChunk>;

    async fn cost(&self, request: Request<v1::CostRequest>) -> Reply<v1::CostResponse> {
        Ok(Response::new(cost::cost(&self.0, request.into_inner()).await?))
    }

    async fn doctor(&self, request: Request<v1::DoctorRequest>) -> Reply<v1::DoctorResponse> {
        let request = request.into_inner();
        let (environment, options) = (environment(request.environment)?, options(request.options)?);
        let checks = doctor::examine(&self.0, &request.workspace, environment, &options).await?;
        let ok = checks.iter().all(|check| check.health != Health::Failed);
        Ok(Response::new(v1::DoctorResponse { ok, checks: checks.into_iter().map(check).collect() }))
    }

    async fn export(&self, request: Request<v1::ExportRequest>) -> Reply<Self::ExportStream> {
        Ok(Response::new(export::export(&self.0, request.into_inner()).await?))
    }
}

fn check(Check { name, health, detail, fix }: Check) -> v1::Check {
    let status = match health {
        Health::Ok => v1::CheckStatus::Ok,
        Health::Warning => v1::CheckStatus::Warning,
        Health::Failed => v1::CheckStatus::Failed,
    };
    v1::Check { name, status: status.into(), detail, fix }
}
