//! Asks a server how large its window is. Such a question goes only to the model's own server, and its
//! failure is no error: the window is then simply not known.

use std::time::Duration;

use serde_json::Value;
use tokio::time::timeout;

use crate::client;
use crate::config::MIN_CONTEXT_TOKENS;
use crate::remote::exchange::read_body;
use crate::remote::{Remote, lock};

/// A server that takes longer to begin its answer, or then to finish it, is taken not to tell.
const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
/// A longer answer is not read. OpenRouter's list of all its models has about a megabyte.
const ANSWER_BYTES: usize = 8 << 20;

/// A place where some servers tell the size of their window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WindowQuery {
    /// Ollama lists the models that it has loaded, so it tells only after a first request.
    Ollama,
    /// llama.cpp describes the one model that it serves.
    LlamaCpp,
    /// LM Studio has a list of its own, with the size that each model was loaded with.
    LmStudio,
    /// vLLM, OpenRouter and other hosts add a field to the usual list of models.
    ModelList,
}

impl WindowQuery {
    /// Every query, for a server of an unknown kind.
    pub const ALL: [Self; 4] = [Self::LlamaCpp, Self::Ollama, Self::LmStudio, Self::ModelList];

    /// Gives the path to ask at, for a server whose API is at `base_path`.
    fn path(self, base_path: &str) -> String {
        let base_path = base_path.trim_end_matches('/');
        let root = base_path.strip_suffix("/v1").unwrap_or(base_path);
        match self {
            Self::Ollama => format!("{root}/api/ps"),
            Self::LlamaCpp => format!("{root}/props"),
            Self::LmStudio => format!("{root}/api/v0/models"),
            Self::ModelList => format!("{base_path}/models"),
        }
    }

    /// Reads the window of the model `id` from the server's answer.
    pub fn read(self, answer: &Value, id: &str) -> Option<u64> {
        let tokens = match self {
            Self::LlamaCpp => answer["default_generation_settings"]["n_ctx"].as_u64(),
            Self::Ollama => find_model(&answer["models"], id)?["context_length"].as_u64(),
            Self::LmStudio => find_model(&answer["data"], id)?["loaded_context_length"].as_u64(),
            Self::ModelList => {
                // Together sends the list bare.
                let model = find_model(answer.get("data").unwrap_or(answer), id)?;
                let fields =
                    ["max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens"];
                fields.iter().find_map(|field| model[field].as_u64())
            }
        };
        tokens.filter(|&tokens| tokens >= MIN_CONTEXT_TOKENS)
    }
}

/// Finds a model in a list. Ollama adds `:latest` to a name that has no tag.
fn find_model<'a>(models: &'a Value, id: &str) -> Option<&'a Value> {
    let is_named = |name: &str| name == id || name.strip_suffix(":latest") == Some(id);
    let names = |model: &'a Value| ["id", "name", "model"].into_iter().filter_map(|field| model[field].as_str());
    models.as_array()?.iter().find(|model| names(model).any(is_named))
}

impl Remote {
    /// Gives the server's answer to a query, if it has one.
    pub(in crate::remote) async fn query(&self, query: WindowQuery) -> Option<Value> {
        let mut url = self.base_url.clone();
        url.set_path(&query.path(self.base_url.path()));
        let headers = self.all_headers(*lock(&self.dialect));
        let request = self.client.get(url).headers(headers);
        let mut response = timeout(QUERY_TIMEOUT, client::send(request)).await.ok()?.ok()?;
        // An error's body is read too, so that the connection can be used again.
        let body = read_body(&mut response, ANSWER_BYTES, QUERY_TIMEOUT).await;
        serde_json::from_slice(&body).ok().filter(|_| response.status().is_success())
    }

    /// Gives the ids of the models that the server says it has.
    pub(crate) async fn served_ids(&self) -> Vec<String> {
        let answer = self.query(WindowQuery::ModelList).await.unwrap_or_default();
        let models = answer.get("data").unwrap_or(&answer).as_array().into_iter().flatten();
        models.filter_map(|model| model["id"].as_str()).map(str::to_owned).collect()
    }

    /// Gives the size of the window, if the server tells it in answer to `query`.
    pub(super) async fn ask_window(&self, query: WindowQuery) -> Option<u64> {
        query.read(&self.query(query).await?, &self.target.id)
    }
}
