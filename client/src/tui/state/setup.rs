//! The first run: choosing a model or an agent.

use grinta_proto::v1::ProviderKey;

use super::editor::Editor;

/// Each local server's name, its provider, and where it listens unless told otherwise.
const SERVERS: [(&str, &str, &str); 5] = [
    ("Ollama", "ollama", "http://localhost:11434/v1"),
    ("LM Studio", "lmstudio", "http://localhost:1234/v1"),
    ("llama.cpp", "llamacpp", "http://localhost:8080/v1"),
    ("vLLM", "vllm", "http://localhost:8000/v1"),
    ("Another server", "compatible", ""),
];

/// The state of the set-up screen.
#[derive(Default)]
pub struct Setup {
    pub choices: Vec<Choice>,
    /// The index of the selected choice.
    pub at: usize,
    /// The questions that the selected choice needs answered. There are none while the user is still choosing.
    pub fields: Vec<Field>,
    /// The index of the field that is being typed in.
    pub field: usize,
}

/// One way to get a model.
pub enum Choice {
    /// A hosted provider, which needs a key.
    Provider(ProviderKey),
    /// A server of the user's own, which needs an address.
    Server { name: &'static str, provider: &'static str, url: &'static str },
    /// An installed third-party agent.
    Agent(String),
}

/// One question of the set-up, with the answer typed so far.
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

    /// Returns the answer in the field of this kind, if the choice has one.
    pub fn value(&self, kind: FieldKind) -> Option<String> {
        self.fields.iter().find(|field| field.kind == kind).map(|field| field.editor.text().trim().to_owned())
    }
}

impl Choice {
    /// Returns the questions that this choice needs answered, with their defaults.
    pub fn fields(&self) -> Vec<Field> {
        let field = |kind, text| Field { kind, editor: Editor::with(text) };
        match self {
            Self::Provider(key) => {
                let model = key.default_model().split_once('/').map_or("", |(_, name)| name);
                if key.in_environment || key.stored {
                    vec![field(FieldKind::Model, model)]
                } else {
                    vec![field(FieldKind::Key, ""), field(FieldKind::Model, model)]
                }
            }
            Self::Server { url, .. } => vec![field(FieldKind::Url, url), field(FieldKind::Model, "")],
            Self::Agent(_) => Vec::new(),
        }
    }
}
