//! What each preset's agent needs in a sandbox: where it keeps its settings and login, and which hosts it calls.

use std::path::PathBuf;

use serde_json::Value;

use crate::footprint::{AgentHome, Footprint};
use crate::json::members;
use crate::surroundings::{Surroundings, read_config};

const ANTHROPIC: &[&str] = &["api.anthropic.com", "console.anthropic.com", "platform.claude.com", "claude.ai"];
const OPENAI: &[&str] = &["api.openai.com", "auth.openai.com", "chatgpt.com"];
const GOOGLE: &[&str] = &[
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "aiplatform.googleapis.com",
    "oauth2.googleapis.com",
];

/// OpenCode's built-in providers: each one's name, the variable with its key, and its hosts.
const OPENCODE_PROVIDERS: &[(&str, &str, &[&str])] = &[
    ("anthropic", "ANTHROPIC_API_KEY", ANTHROPIC),
    ("openai", "OPENAI_API_KEY", OPENAI),
    ("google", "GOOGLE_GENERATIVE_AI_API_KEY", GOOGLE),
    ("google", "GEMINI_API_KEY", GOOGLE),
    ("openrouter", "OPENROUTER_API_KEY", &["openrouter.ai"]),
    ("deepseek", "DEEPSEEK_API_KEY", &["api.deepseek.com"]),
    ("groq", "GROQ_API_KEY", &["api.groq.com"]),
    ("mistral", "MISTRAL_API_KEY", &["api.mistral.ai"]),
    ("xai", "XAI_API_KEY", &["api.x.ai"]),
];

pub(super) fn claude(surroundings: &Surroundings) -> Footprint {
    let chosen = surroundings.variable("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let path = chosen.clone().unwrap_or_else(|| surroundings.home().join(".claude"));
    let state = chosen.unwrap_or_else(|| surroundings.home()).join(".claude.json");

    let settings = read_config(&path.join("settings.json")).unwrap_or_default();
    let names = ["ANTHROPIC_BASE_URL", "ANTHROPIC_BEDROCK_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL"];
    Footprint {
        hosts: ANTHROPIC.to_vec(),
        urls: urls(surroundings, &names, names.map(|name| &settings["env"][name])),
        chatter: &["statsig.anthropic.com", "*.statsig.com", "*.sentry.io", "*.datadoghq.com", "downloads.claude.ai"],
        // Without this, its state is a file in the home directory itself, where it could not be replaced.
        variables: vec![("CLAUDE_CONFIG_DIR".to_owned(), path.to_string_lossy().into_owned())],
        homes: vec![AgentHome {
            path,
            settings: &[
                "settings*.json",
                "*.md",
                "*.sh",
                "*.py",
                "*.js",
                "agents",
                "commands",
                "hooks",
                "local",
                "output-styles",
                "plugins",
                "rules",
                "scripts",
                "skills",
            ],
            logins: &[".credentials.json"],
            copies: vec![(state, ".claude.json")],
            ..AgentHome::default()
        }],
        ..Footprint::default()
    }
}

pub(super) fn codex(surroundings: &Surroundings) -> Footprint {
    let path = super::codex::home(surroundings);
    let config = read_config(&path.join("config.toml")).unwrap_or_default();
    let providers = members(&config["model_providers"]).map(|(_, provider)| &provider["base_url"]);
    let configured = providers.chain([&config["openai_base_url"], &config["chatgpt_base_url"]]);
    Footprint {
        hosts: OPENAI.to_vec(),
        urls: urls(surroundings, &["OPENAI_BASE_URL", "CODEX_OSS_BASE_URL"], configured),
        chatter: &["ab.chatgpt.com", "*.sentry.io"],
        homes: vec![AgentHome {
            path,
            settings: &[
                "*.toml",
                "*.md",
                "*.sh",
                "*.py",
                ".env",
                "agents",
                "hooks",
                "hooks.json",
                "packages",
                "plugins",
                "prompts",
                "rules",
                "skills",
            ],
            logins: &["auth.json", ".credentials.json"],
            ..AgentHome::default()
        }],
        ..Footprint::default()
    }
}

pub(super) fn gemini(surroundings: &Surroundings) -> Footprint {
    let home = surroundings.variable("GEMINI_CLI_HOME").map_or_else(|| surroundings.home(), PathBuf::from);
    Footprint {
        session_files: &[super::gemini::POLICY_FILE],
        hosts: [GOOGLE, &["www.googleapis.com"]].concat(),
        urls: urls(surroundings, &["GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT"], []),
        chatter: &["play.googleapis.com"],
        homes: vec![AgentHome {
            path: home.join(".gemini"),
            settings: &[
                "settings.json",
                "trusted*.json",
                "*.md",
                "*.sh",
                ".env",
                "agents",
                "commands",
                "extensions",
                "hooks",
                "policies",
                "skills",
            ],
            logins: &["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "mcp-oauth-tokens.json"],
            ..AgentHome::default()
        }],
        ..Footprint::default()
    }
}

pub(super) fn opencode(surroundings: &Surroundings) -> Footprint {
    let place = |variable, usual| surroundings.directory(variable, usual).join("opencode");
    let settings = place("XDG_CONFIG_HOME", ".config");
    let data = place("XDG_DATA_HOME", ".local/share");
    let state = place("XDG_STATE_HOME", ".local/state");

    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| settings.join(name));
    let files = files.into_iter().chain(surroundings.variable("OPENCODE_CONFIG").map(PathBuf::from));
    let inline = surroundings.variable("OPENCODE_CONFIG_CONTENT").and_then(|text| serde_json::from_str(text).ok());
    let configs: Vec<Value> = files.filter_map(|file| read_config(&file)).chain(inline).collect();
    let providers: Vec<_> = configs.iter().flat_map(|config| members(&config["provider"])).collect();

    let logins = read_config(&data.join("auth.json")).unwrap_or_default();
    let is_used = |name: &str, variable| {
        surroundings.variable(variable).is_some()
            || logins.get(name).is_some()
            || providers.iter().any(|(configured, _)| *configured == name)
    };
    let used = OPENCODE_PROVIDERS.iter().filter(|(name, variable, _)| is_used(name, variable));
    let hosts = used.flat_map(|(_, _, hosts)| *hosts).copied().chain(["opencode.ai", "*.opencode.ai", "models.dev"]);
    Footprint {
        hosts: hosts.collect(),
        urls: urls(surroundings, &[], providers.iter().map(|(_, provider)| &provider["options"]["baseURL"])),
        variables: vec![("OPENCODE_DISABLE_AUTOUPDATE".to_owned(), "1".to_owned())],
        homes: vec![
            AgentHome { path: settings, settings: &["*"], ..AgentHome::default() },
            AgentHome {
                // A login of its kind `wellknown` names a server whose config OpenCode then obeys.
                copies: vec![(data.join("auth.json"), "auth.json")],
                token_members: &["access", "refresh", "expires"],
                path: data,
                settings: &["bin"],
                ..AgentHome::default()
            },
            AgentHome { copies: vec![(state.join("model.json"), "model.json")], path: state, ..AgentHome::default() },
        ],
        ..Footprint::default()
    }
}

/// Returns the values of those `variables` that are set, and of the `configured` members that are text.
fn urls<'a>(
    surroundings: &'a Surroundings,
    variables: &[&str],
    configured: impl IntoIterator<Item = &'a Value>,
) -> Vec<String> {
    let set = variables.iter().filter_map(|name| surroundings.variable(name));
    set.chain(configured.into_iter().filter_map(Value::as_str)).map(str::to_owned).collect()
}
