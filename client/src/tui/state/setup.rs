//! The first run: choosing a model or an agent.

use grinta_proto::v1::ProviderKey;

use super::editor::Editor;

/// Each server's name, its provider, and where it listens unless told otherwise.
const SERVERS: [(&str, &str, &str); 5] = [
    ("Ollama", "ollama", "http://localhost:11434/v1"),
    ("LM Studio", "lmstudio", "http://localhost:1234/v1"),
    ("llama.cpp", "llamacpp", "http://localhost:8080/v1"),
    ("vLLM", "vllm", "http://localhost:8000/v1"),
    ("Another server", "compatible", ""),
];

#[derive(Default)]
pub struct Setup {
    pub choices: Vec<Choice>,
    pub at: usize,
    /// What the chosen one needs to be told. Empty while choosing.
    pub fields: Vec<Field>,
    pub field: usize,
}

pub enum Choice {
    Provider(ProviderKey),
    Server { name: &'static str, provider: &'static str, url: &'static str },
    Agent(String),
}

pub struct Field {
    pub kind: FieldKind,
    pub editor: Editor,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FieldKind {
    Key,
    Url,
    Model,
}

impl Setup {
    pub fn new(providers: Vec<ProviderKey>, agents: Vec<String>) -> Self {
        let is_hosted = |key: &ProviderKey| SERVERS.iter().all(|(_, provider, _)| *provider != key.provider);
        let providers = providers.into_iter().filter(is_hosted).map(Choice::Provider);
        let servers = SERVERS.map(|(name, provider, url)| Choice::Server { name, provider, url });
        let choices = providers.chain(servers).chain(agents.into_iter().map(Choice::Agent)).collect();
        Self { choices, ..Self::default() }
    }

    pub fn value(&self, kind: FieldKind) -> Option<String> {
        self.fields.iter().find(|field| field.kind == kind).map(|field| field.editor.text().trim().to_owned())
    }
}

impl Choice {
    pub fn fields(&self) -> Vec<Field> {
        let field = |kind, text| Field { kind, editor: Editor::with(text) };
        match self {
            Self::Provider(key) => {
                let model = key.default_model().split_once('/').map_or("", |(_, name)| name);
                let secret = (!key.in_environment && !key.stored).then(|| field(FieldKind::Key, ""));
                secret.into_iter().chain([field(FieldKind::Model, model)]).collect()
            }
            Self::Server { url, .. } => vec![field(FieldKind::Url, url), field(FieldKind::Model, "")],
            Self::Agent(_) => Vec::new(),
        }
    }
}
