//! The `Choices` service: the models and agents on offer.

use grinta_proto::v1::{self, choices_server::Choices};
use tonic::{Request, Response};

use super::{Api, Reply, wire};

#[tonic::async_trait]
impl Choices for Api {
    async fn list_models(&self, request: Request<v1::SessionRequest>) -> Reply<v1::ListModelsResponse> {
        let models = self.service.models(&request.get_ref().session).await?;
        Ok(Response::new(v1::ListModelsResponse { models }))
    }

    async fn list_agents(&self, request: Request<v1::ListAgentsRequest>) -> Reply<v1::ListAgentsResponse> {
        let environment = wire::environment(request.into_inner().environment).await?;
        let presets = self.service.agent_presets(environment).await;
        let agents =
            presets.into_iter().map(|preset| v1::AgentPreset { name: preset.name, installed: preset.is_installed });
        Ok(Response::new(v1::ListAgentsResponse { agents: agents.collect() }))
    }
}
