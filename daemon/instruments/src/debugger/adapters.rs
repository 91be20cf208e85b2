//! Which debug adapters there are, and what each wants in its `launch` request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Request;
use crate::surroundings::{command_line, entries};
use crate::{Error, Surroundings};

/// The versions of LLVM to look for, since Debian and Ubuntu put the version in the program's name.
const LLDB_VERSIONS: std::ops::RangeInclusive<u8> = 18..=24;

/// A debug adapter under `[debugger.NAME]`. It replaces a detected adapter of the same name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AdapterConfig {
    /// The adapter's program and arguments. It must speak DAP on its standard input and output.
    pub command: Vec<String>,
    /// The adapter is chosen for programs whose names end in one of these extensions.
    #[serde(default)]
    pub extensions: Vec<String>,
    /// Fields to add to the arguments of the `launch` request.
    #[serde(default)]
    pub launch: Map<String, Value>,
}

/// A debug adapter that is configured, or that was found.
#[derive(Clone, Debug)]
pub struct Adapter {
    /// The name by which a request can choose it.
    pub name: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    pub(super) dialect: Dialect,
    extensions: Vec<String>,
    launch: Map<String, Value>,
}

/// The adapters whose quirks are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Debugpy,
    Lldb,
    Gdb,
    Other,
}

impl Dialect {
    fn of(name: &str) -> Self {
        match name {
            "debugpy" | "python" => Self::Debugpy,
            "lldb" | "lldb-dap" => Self::Lldb,
            "gdb" => Self::Gdb,
            _ => Self::Other,
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Debugpy => "To install it, run `python -m pip install debugpy` in the project's environment.",
            Self::Lldb => "`lldb-dap` comes with LLDB 18 or later (`apt install lldb`).",
            Self::Gdb => "GDB speaks DAP from version 14, if it was built with Python (`apt install gdb`).",
            Self::Other => "Check that its `command` under [debugger] is installed and speaks DAP on standard I/O.",
        }
    }
}

/// Lists the configured adapters, then those whose files are present. It blocks.
pub fn adapters(surroundings: &Surroundings, configured: &BTreeMap<String, AdapterConfig>) -> Vec<Adapter> {
    let detected = [("debugpy", debugpy(surroundings)), ("lldb-dap", lldb(surroundings)), ("gdb", gdb(surroundings))];
    let detected = detected.into_iter().filter(|(name, _)| !configured.contains_key(*name));
    let detected = detected.filter_map(|(name, config)| Some((name.to_owned(), config?)));
    let adapter = |(name, AdapterConfig { command, extensions, launch }): (String, _)| Adapter {
        dialect: Dialect::of(&name),
        name,
        command,
        extensions,
        launch,
    };
    configured.clone().into_iter().chain(detected).map(adapter).collect()
}

/// Picks the adapter that the request names, or else the one that suits its program.
pub(super) fn choose(adapters: &[Adapter], request: &Request) -> Result<Adapter, Error> {
    let extension = request.program.as_deref().and_then(Path::extension).and_then(|extension| extension.to_str());
    let by_dialect = |dialects: &[Dialect]| adapters.iter().find(|adapter| dialects.contains(&adapter.dialect));
    let (found, dialects) = match request.adapter.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => {
            let named = adapters.iter().find(|adapter| adapter.name == name);
            let alias = by_dialect(&[Dialect::of(name)]).filter(|adapter| adapter.dialect != Dialect::Other);
            (named.or(alias), vec![Dialect::of(name)])
        }
        None => {
            let is_python = request.module.is_some() || matches!(extension, Some("py" | "pyw"));
            let dialects = if is_python { vec![Dialect::Debugpy] } else { vec![Dialect::Lldb, Dialect::Gdb] };
            let claims = |adapter: &&Adapter| {
                adapter.extensions.iter().any(|claimed| Some(claimed.trim_start_matches('.')) == extension)
            };
            (adapters.iter().find(claims).or(by_dialect(&dialects)), dialects)
        }
    };
    found.cloned().ok_or_else(|| {
        let names: Vec<&str> = adapters.iter().map(|adapter| adapter.name.as_str()).collect();
        let advice: Vec<&str> = dialects.into_iter().map(Dialect::advice).collect();
        Error::failed(format!(
            "the debug adapter for this is missing (found: {}). {}",
            names.join(", "),
            advice.join(" ")
        ))
    })
}

impl Adapter {
    pub(super) fn launch_arguments(&self, workspace: &Path, request: &Request) -> Value {
        let directory = request.cwd.as_ref().map_or(workspace.to_owned(), |cwd| workspace.join(cwd));
        let mut arguments = json!({
            "request": "launch",
            "args": request.args.clone().unwrap_or_default(),
            "cwd": directory.to_string_lossy(),
        });
        match &request.program {
            Some(program) => arguments["program"] = workspace.join(program).to_string_lossy().into(),
            None => arguments["module"] = json!(request.module),
        }
        // GDB's own `stopOnEntry` stops in the dynamic loader, where there is no source.
        let entry = if self.dialect == Dialect::Gdb { "stopAtBeginningOfMainSubprogram" } else { "stopOnEntry" };
        arguments[entry] = request.stop_on_entry.unwrap_or(false).into();
        match self.dialect {
            Dialect::Debugpy => {
                arguments["console"] = "internalConsole".into();
                // It would hold each child process until a second client attached to it.
                arguments["subProcess"] = false.into();
                arguments["variablePresentation"] = json!({"special": "hide", "function": "hide"});
            }
            // Containers forbid turning address randomization off, and LLDB then refuses to launch.
            Dialect::Lldb => arguments["disableASLR"] = false.into(),
            Dialect::Gdb | Dialect::Other => {}
        }
        for (key, value) in &self.launch {
            arguments[key] = value.clone();
        }
        arguments
    }
}

fn debugpy(surroundings: &Surroundings) -> Option<AdapterConfig> {
    let environment = surroundings.python_environment();
    let python = match &environment {
        Some(prefix) => prefix.join("bin/python"),
        None => surroundings.on_path("python3")?,
    };
    let has_module = |library: PathBuf| library.join("site-packages/debugpy/adapter").is_dir();
    let command = if environment.is_some_and(|prefix| entries(&prefix.join("lib")).any(has_module)) {
        command_line(&python, &["-m", "debugpy.adapter"])
    } else {
        // Installed anywhere else, it leaves a launcher, and debugs under whichever interpreter it is given.
        command_line(&surroundings.find("debugpy-adapter")?, &[] as &[&str])
    };
    let launch = Map::from_iter([("python".to_owned(), python.to_string_lossy().into())]);
    Some(AdapterConfig { command, launch, ..AdapterConfig::default() })
}

fn lldb(surroundings: &Surroundings) -> Option<AdapterConfig> {
    let mut versioned = LLDB_VERSIONS.rev().map(|version| PathBuf::from(format!("/usr/bin/lldb-dap-{version}")));
    let system = surroundings.variable("PATH")?.split(':').any(|directory| directory == "/usr/bin");
    let program = surroundings.on_path("lldb-dap").or_else(|| versioned.find(|path| system && path.is_file()))?;
    Some(AdapterConfig { command: command_line(&program, &[] as &[&str]), ..AdapterConfig::default() })
}

/// Finds a GDB that speaks DAP, which it does through a Python package in its data directory.
fn gdb(surroundings: &Surroundings) -> Option<AdapterConfig> {
    let program = surroundings.on_path("gdb")?;
    let speaks = program.canonicalize().ok()?.ancestors().nth(2)?.join("share/gdb/python/gdb/dap").is_dir();
    // Fetching symbols would contact a server that nobody asked for.
    let command = command_line(&program, &["-q", "-iex", "set debuginfod enabled off", "-i=dap"]);
    speaks.then(|| AdapterConfig { command, ..AdapterConfig::default() })
}
