//! Which language servers there are, and which files each is for.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Surroundings;
use crate::surroundings::{command_line, entries};

const PYTHON: &[&str] = &["py", "pyi"];
const TYPESCRIPT: &[&str] = &["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"];
/// From this major version on, `tsc` is a language server, and there is no `tsserver` for another to drive.
const FIRST_NATIVE_TYPESCRIPT: u32 = 7;
/// Each known server's program, arguments and extensions. Of two for one language, the earlier is tried first.
const KNOWN: &[(&str, &[&str], &[&str])] = &[
    ("rust-analyzer", &[], &["rs"]),
    ("pyright-langserver", &["--stdio"], PYTHON),
    ("basedpyright-langserver", &["--stdio"], PYTHON),
    ("pylsp", &[], PYTHON),
    ("tsc", &["--lsp", "--stdio"], TYPESCRIPT),
    ("typescript-language-server", &["--stdio"], TYPESCRIPT),
    ("gopls", &[], &["go"]),
    ("clangd", &[], &["c", "h", "cc", "cpp", "cxx", "hh", "hpp"]),
];

/// A language server under `[lsp.NAME]`. It is tried before any detected server, and replaces one of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "LspServerConfig")]
pub struct ServerConfig {
    /// The server's program and arguments. It must speak LSP on its standard input and output.
    pub command: Vec<String>,
    /// The extensions of the files that the server handles.
    pub extensions: Vec<String>,
    /// The protocol's name for the language, where the extension does not tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// What the server gets as `initializationOptions` when it starts.
    #[serde(default)]
    pub initialization_options: Map<String, Value>,
    /// What the server gets when it asks for its configuration.
    #[serde(default)]
    pub settings: Map<String, Value>,
}

/// Lists the configured servers, then those whose files are present. It blocks.
pub fn servers(
    surroundings: &Surroundings,
    configured: &BTreeMap<String, ServerConfig>,
) -> Vec<(String, ServerConfig)> {
    let known = KNOWN.iter().filter(|(name, ..)| !configured.contains_key(*name));
    let detected = known.filter_map(|&(name, arguments, extensions)| {
        let program = surroundings.find(name).filter(|program| can_serve(surroundings, name, program))?;
        let mut config = ServerConfig {
            command: command_line(&program, arguments),
            extensions: extensions.iter().map(|&extension| extension.to_owned()).collect(),
            ..ServerConfig::default()
        };
        if extensions == PYTHON
            && let Some(prefix) = surroundings.python_environment()
        {
            // Without these, a server installed elsewhere reports every import of the project's as missing.
            let python = prefix.join("bin/python").display().to_string();
            config.settings.insert("python".to_owned(), serde_json::json!({"pythonPath": python}));
            config
                .settings
                .insert("pylsp".to_owned(), serde_json::json!({"plugins": {"jedi": {"environment": python}}}));
        }
        Some((name.to_owned(), config))
    });
    configured.clone().into_iter().chain(detected).collect()
}

impl ServerConfig {
    pub(super) fn serves(&self, path: &Path) -> bool {
        self.extensions.iter().any(|served| served.trim_start_matches('.') == extension(path))
    }

    pub(super) fn language_of<'a>(&'a self, path: &'a Path) -> &'a str {
        self.language.as_deref().unwrap_or(match extension(path) {
            "rs" => "rust",
            "py" | "pyi" => "python",
            "ts" | "mts" | "cts" => "typescript",
            "tsx" => "typescriptreact",
            "js" | "mjs" | "cjs" => "javascript",
            "jsx" => "javascriptreact",
            "h" => "c",
            "cc" | "cxx" | "hh" | "hpp" => "cpp",
            "rb" => "ruby",
            "sh" | "bash" => "shellscript",
            other => other,
        })
    }
}

fn extension(path: &Path) -> &str {
    path.extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}

/// Whether a program with the name of a known server really is one.
fn can_serve(surroundings: &Surroundings, name: &str, program: &Path) -> bool {
    match name {
        "rust-analyzer" => !is_empty_proxy(surroundings, program),
        "tsc" => typescript_version(program).is_some_and(|major| major >= FIRST_NATIVE_TYPESCRIPT),
        _ => true,
    }
}

/// Reads the major version of the package that `tsc` belongs to. npm links to its `bin/tsc`, and pnpm puts a script
/// in the `.bin` beside it.
fn typescript_version(tsc: &Path) -> Option<u32> {
    let major = |manifest: PathBuf| {
        let manifest: Value = serde_json::from_slice(&std::fs::read(manifest).ok()?).ok()?;
        let version = manifest["version"].as_str().filter(|_| manifest["name"] == "typescript")?;
        version.split('.').next()?.parse().ok()
    };
    let tsc = tsc.canonicalize().ok()?;
    let above = tsc.parent()?.parent()?;
    major(above.join("package.json")).or_else(|| major(above.join("typescript/package.json")))
}

/// Whether `program` is only the link that rustup makes to itself, whether or not any toolchain has rust-analyzer.
fn is_empty_proxy(surroundings: &Surroundings, program: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    if identity(program) != identity(&program.with_file_name("rustup")) {
        return false;
    }
    let default = surroundings.variable("HOME").map(|home| Path::new(home).join(".rustup"));
    let home = surroundings.variable("RUSTUP_HOME").map(PathBuf::from).or(default).unwrap_or_default();
    !entries(&home.join("toolchains")).any(|toolchain| toolchain.join("bin/rust-analyzer").exists())
}
