//! Gemini CLI.
//!
//! Of its rules, the one with the highest priority wins, and the first among equals. So it is started with a policy that
//! repeats the user's rules at their own priorities, with each permission turned into a question. What they deny stays
//! denied.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{ContentBlock, ToolCall, ToolCallContent, ToolKind};
use runner_core::task::blocking;
use serde_json::{Value, json};

use super::{HIDES_CUT_REPLIES, OTHER_DIRECTORIES, Preset, Quirks, Reporting};
use crate::failure::Failure;
use crate::host::{Host, Program};
use crate::intent::{DOUBTFUL_DIRECTORIES, mcp_tool, mcp_tool_among};
use crate::json::{members, string};
use crate::protocol::Protocol;
use crate::rpc::Fault;
use crate::surroundings::{Surroundings, entries, read_config, real};
use crate::transcript::Transcript;
use crate::trouble::{Clues, Trouble};

pub(super) const PRESET: Preset = Preset {
    name: "gemini",
    command: &["gemini", "--acp", "--approval-mode", "default"],
    protocol: Protocol::Acp,
    mode: None,
    package: "@google/gemini-cli",
    login: "gemini",
    quirks: &Gemini,
    sandbox_arguments: &[],
    footprint: super::footprints::gemini,
};

/// The name of Grinta's policy in the session's directory.
pub(super) const POLICY_FILE: &str = "gemini-policy.toml";

/// The option that names a policy. Once it is given, Gemini loads none of the user's that it does not name.
const POLICY_OPTION: &str = "--policy";

/// The variable that decides, for one process, whether the workspace is trusted.
const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// The tool that runs commands.
const SHELL: &str = "run_shell_command";

/// The priority that Gemini gives to the setting `tools.allowed`.
const ALLOWED_PRIORITY: u32 = 300;

/// The priority that Gemini gives to the setting `tools.core`.
const CORE_PRIORITY: u32 = 250;

/// The priority that Gemini gives to the setting `mcp.allowed`.
const MCP_ALLOWED_PRIORITY: u32 = 100;

/// The modes but `plan`, whose built-in denials a rule of Grinta's would outrank.
const WORKING_MODES: [&str; 3] = ["default", "autoEdit", "yolo"];

/// The settings that name a program.
const PROGRAM_SETTINGS: &[&str] = &["/hooks", "/mcpServers", "/mcp/serverCommand", "/tools/discoveryCommand"];

/// How the result of a call begins whose command goes on in the background. The process's id follows.
const IN_BACKGROUND: &str = "Command moved to background (PID: ";

struct Gemini;

#[async_trait::async_trait]
impl Quirks for Gemini {
    fn project_programs(&self, surroundings: &Surroundings) -> Vec<PathBuf> {
        let mut files = surroundings.project_configs_with(".gemini/settings.json", PROGRAM_SETTINGS);
        // A subagent's front matter can name MCP servers.
        files.extend(surroundings.project_paths(".gemini/agents"));
        // It looks in no directory above its own.
        files.retain(|file| file.starts_with(&surroundings.workspace) && Config::read(surroundings).is_trusted);
        files
    }

    fn shortfalls(&self, surroundings: &Surroundings) -> Vec<String> {
        let config = Config::read(surroundings);
        let mut facts = vec![
            "does not report exit codes, so a command that fails is shown as if it had worked".to_owned(),
            "does not ask before it searches the workspace, so `read:` rules do not stop that".to_owned(),
            HIDES_CUT_REPLIES.to_owned(),
        ];
        if config.is_trusted {
            facts.push("does not ask before it reads a file that a GEMINI.md names with `@`, so `read:` rules do not stop that".to_owned());
        }
        if !config.is_trusted && surroundings.workspace.join("GEMINI.md").exists() {
            facts.push("will not read GEMINI.md, since you have not told it to trust this folder".to_owned());
        }
        let unasking = config.servers().filter(|(_, server)| config.is_trusted && server["trust"] == true);
        facts.extend(unasking.map(|(name, _)| {
            format!("does not ask about the MCP server `{name}`, which has `trust` set, so Grinta can only warn after a call")
        }));
        facts
    }

    async fn prepare(&self, program: &mut Program, host: &Host) -> Result<Vec<String>, Failure> {
        let surroundings = host.surroundings.clone();
        let config = blocking(move || Config::read(&surroundings)).await;
        if config.has_origins_trust {
            program.variables.push((TRUST_VARIABLE.to_owned(), "true".to_owned()));
        }
        let servers = config.servers().map(|(name, _)| name.to_owned()).collect();

        let given = program.argv.windows(2).filter(|words| words[0] == POLICY_OPTION);
        let given: Vec<_> = given.flat_map(|words| words[1].split(',')).map(|path| config.resolve(path)).collect();
        let mut added = vec![host.directory.join(POLICY_FILE)];
        let users = if given.is_empty() { config.policy_paths() } else { Vec::new() };
        added.extend_from_slice(&users);
        let file = added[0].clone();
        let written = blocking(move || std::fs::write(file, config.asking_policy(&[given, users].concat()))).await;
        written.map_err(|error| Failure::Unprepared {
            cause: format!("cannot be given its policy {}: {error}", added[0].display()),
            hint: "make room on that disk, then use `grinta retry`".to_owned(),
        })?;

        if let Some(path) = added.iter().find(|path| path.to_string_lossy().contains(',')) {
            let cause = format!("cannot be given the policy {}, since it splits paths at commas", path.display());
            return Err(Failure::Unprepared { cause, hint: "use a directory with no comma in its path".to_owned() });
        }
        let words = added.iter().flat_map(|path| [POLICY_OPTION.to_owned(), path.to_string_lossy().into_owned()]);
        let first = program.argv.iter().position(|word| word == POLICY_OPTION).unwrap_or(program.argv.len());
        program.argv.splice(first..first, words);
        Ok(servers)
    }

    /// Gemini sends no raw input. A command is whole in the title, and so are the arguments of an MCP call.
    fn complete_call(&self, call: &mut ToolCall, mcp_servers: &[String]) {
        let explanation = call.content.iter().find_map(text).unwrap_or_default();
        if call.kind == ToolKind::Execute && call.raw_input.is_none() {
            let mut places = directories(explanation);
            let cwd = places.next();
            // One more than are judged is enough to have the command refused.
            let others: Vec<_> = places.take(DOUBTFUL_DIRECTORIES + 1).collect();
            call.raw_input = Some(json!({"command": call.title, "cwd": cwd, OTHER_DIRECTORIES: others}));
        }

        // A request names the server. Otherwise there is only the call's id, which starts with the tool's name.
        let requested =
            call.meta.as_ref().and_then(|meta| meta.get("gemini-cli")).and_then(|meta| {
                Some(mcp_tool(meta["mcp"]["server_name"].as_str()?, meta["mcp"]["tool_name"].as_str()?))
            });
        let reported = || mcp_tool_among(mcp_servers, call.tool_call_id.0.strip_prefix("mcp_")?.split_once("__")?.0);
        if let Some(tool) = requested.or_else(reported) {
            let arguments = format!("{} {explanation}", call.title);
            call.raw_input.get_or_insert_with(|| json!(arguments.trim_end()));
            call.name = Some(tool);
        }
    }

    fn may_run_while_pending(&self, _call: &ToolCall) -> bool {
        false
    }

    /// Gemini reads a file before it writes it, and takes no error of a client's to mean that there is none yet.
    fn takes_file_service(&self) -> bool {
        false
    }
}

impl Reporting for Gemini {
    fn diagnose(&self, error: &Fault, clues: &Clues) -> Trouble {
        match Trouble::of_status(error.code, error, clues) {
            // Google speaks of billing for every quota, and each of them resets.
            Trouble::Final if error.code == 429 => Trouble::Limit(None),
            Trouble::Outage if error.says(&["fetch failed"]) => Trouble::Unreachable,
            trouble => trouble,
        }
    }

    fn states_cost(&self) -> bool {
        false
    }

    fn shows_steps(&self) -> bool {
        true
    }

    fn overhear(&self, _method: &str, params: &Value, transcript: &mut Transcript) {
        let update = &params["update"];
        // It states its usage once for each reply, before that reply's calls.
        if update["sessionUpdate"] == "usage_update" {
            transcript.end_step();
            transcript.begin_step("");
        }
        // It never says when a background command ends, so that is found from the process.
        let output = string(&update["content"][0]["content"]["text"]);
        if let Some(call) = update["toolCallId"].as_str()
            && let Some((pid, _)) = output.strip_prefix(IN_BACKGROUND).and_then(|rest| rest.split_once(')'))
            && let Ok(pid) = pid.parse()
        {
            transcript.foresee_job(call, Some(call), string(&update["title"]));
            transcript.start_job(call, Some(pid));
        }
    }
}

/// Returns the text of a part of a call's content, if it is text.
fn text(part: &ToolCallContent) -> Option<&str> {
    let ToolCallContent::Content(part) = part else { return None };
    let ContentBlock::Text(block) = &part.content else { return None };
    Some(&block.text)
}

/// Returns each directory that `[in DIRECTORY] (DESCRIPTION) [background]` can mean, and none for a command that runs
/// in the workspace. The last two parts are optional. The model writes the first two, and may put brackets in either.
fn directories(explanation: &str) -> impl Iterator<Item = &str> {
    let rest = explanation.strip_prefix("[in ").unwrap_or_default();
    rest.match_indices(']').filter_map(move |(end, _)| {
        let after = &rest[end + 1..];
        let after = after.strip_suffix(" [background]").unwrap_or(after);
        (after.is_empty() || after.starts_with(" (") && after.ends_with(')')).then_some(&rest[..end])
    })
}

/// Gemini's own config, as it finds it in one workspace.
struct Config {
    surroundings: Surroundings,
    /// The directory of the user's config.
    home: PathBuf,
    /// The content of each file of settings that applies, from the weakest to the strongest.
    settings: Vec<Value>,
    /// Whether the workspace is trusted, without which Gemini reads neither its settings nor `GEMINI.md`.
    is_trusted: bool,
    /// Whether that is only because it is a worktree of a folder that the user trusts.
    has_origins_trust: bool,
}

impl Config {
    fn read(surroundings: &Surroundings) -> Self {
        let path = |variable, default: PathBuf| surroundings.variable(variable).map_or(default, PathBuf::from);
        let home = path("GEMINI_CLI_HOME", surroundings.home()).join(".gemini");
        let system = path("GEMINI_CLI_SYSTEM_SETTINGS_PATH", "/etc/gemini-cli/settings.json".into());
        let defaults = path("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system.with_file_name("system-defaults.json"));
        let files = [defaults, home.join("settings.json"), system];
        let mut settings = Vec::from(files.map(|file| read_config(&file).unwrap_or_default()));

        let folders = read_config(&path("GEMINI_CLI_TRUSTED_FOLDERS_PATH", home.join("trustedFolders.json")));
        let listed = |folder: &Path| listed_trust(folders.as_ref()?, folder);
        let is_checked = settings.iter().rev().find_map(|layer| layer["security"]["folderTrust"]["enabled"].as_bool());
        let own_trust = match surroundings.variable(TRUST_VARIABLE) {
            _ if surroundings.variable("GEMINI_RESTRICTED_MODE") == Some("true") => Some(false),
            Some("false") => Some(false),
            Some("true") => Some(true),
            _ if is_checked == Some(false) => Some(true),
            _ => listed(&surroundings.workspace),
        };
        let has_origins_trust = own_trust.is_none() && surroundings.origin.as_deref().and_then(listed) == Some(true);
        let is_trusted = own_trust.unwrap_or(has_origins_trust);
        if is_trusted {
            let project = read_config(&surroundings.workspace.join(".gemini/settings.json"));
            settings.insert(settings.len() - 1, project.unwrap_or_default());
        }
        Self { surroundings: surroundings.clone(), home, settings, is_trusted, has_origins_trust }
    }

    /// Returns the name and the settings of each MCP server.
    fn servers(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.settings.iter().flat_map(|layer| members(&layer["mcpServers"]))
    }

    /// Returns the strings of the list at this JSON pointer, in the strongest settings that have one.
    fn list(&self, pointer: &str) -> impl Iterator<Item = &str> {
        let list = self.settings.iter().rev().find_map(|layer| layer.pointer(pointer)?.as_array());
        list.into_iter().flatten().filter_map(Value::as_str)
    }

    /// Returns the path that a setting or an option means.
    fn resolve(&self, path: &str) -> PathBuf {
        match path.strip_prefix("~/") {
            Some(rest) => self.home.with_file_name(rest),
            None => self.surroundings.workspace.join(path),
        }
    }

    /// Returns the files and directories from which Gemini would load the user's policies.
    fn policy_paths(&self) -> Vec<PathBuf> {
        let named = self.settings.iter().filter_map(|layer| layer["policyPaths"].as_array()).flatten();
        let paths: Vec<_> = named.filter_map(Value::as_str).map(|path| self.resolve(path)).collect();
        if paths.is_empty() { vec![self.home.join("policies")] } else { paths }
    }

    /// Writes the policy that asks about all that the settings and the policies at `paths` allow, and about every
    /// command, edit, read of a file and fetch besides.
    fn asking_policy(&self, paths: &[PathBuf]) -> String {
        let mut rules: Vec<_> = paths.iter().flat_map(|path| rules_at(path)).collect();
        rules.extend(self.list("/tools/allowed").map(|tool| rule_for(tool, ALLOWED_PRIORITY)));
        rules.extend(self.list("/tools/core").map(|tool| rule_for(tool, CORE_PRIORITY)));
        rules.extend(self.list("/mcp/allowed").map(|server| {
            json!({"toolName": "*", "mcpName": server, "priority": MCP_ALLOWED_PRIORITY, "modes": WORKING_MODES})
        }));

        // The last rules would outrank an extension's denials, so those come before them.
        for extension in entries(&self.home.join("extensions")) {
            for mut denial in rules_at(&extension.join("policies")).filter(|rule| rule["decision"] == "deny") {
                denial["priority"] = json!(0);
                rules.push(denial);
            }
        }
        rules.push(json!({"toolName": [SHELL, "write_file", "replace"], "priority": 0, "modes": WORKING_MODES}));
        // In plan mode it would write its plan to a file unasked.
        rules.push(json!({"toolName": ["write_file", "replace"], "argsPattern": r#"\.md""#, "priority": 0}));
        rules.push(json!({"toolName": ["read_file", "web_fetch"], "priority": 0}));

        for rule in rules.iter_mut().filter(|rule| rule["decision"] != "deny") {
            rule["decision"] = json!("ask_user");
            // Under a rule with no pattern, Gemini runs the commands that it takes to be safe.
            if ["argsPattern", "commandPrefix", "commandRegex"].iter().all(|key| rule[key].is_null()) {
                rule["argsPattern"] = json!("^");
            }
        }
        toml::to_string(&json!({"rule": rules})).expect("the rules hold no null, which is all that TOML lacks")
    }
}

/// Returns what the user's list of folders says of `folder`. The longest entry that holds it decides.
fn listed_trust(folders: &Value, folder: &Path) -> Option<bool> {
    let holds = |(entry, level): &(&str, &Value)| {
        let entry = Path::new(entry);
        let covered = if *level == "TRUST_PARENT" { entry.parent().unwrap_or(entry) } else { entry };
        covered.is_absolute() && folder.starts_with(real(covered))
    };
    let (_, level) = members(folders).filter(holds).max_by_key(|(entry, _)| entry.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

/// Returns the rules of a policy file, or of those in a directory. A rule that lacks what Gemini requires is left out,
/// since it would void the file that it is copied to.
fn rules_at(path: &Path) -> impl Iterator<Item = Value> + use<> {
    let files = if path.is_dir() { entries(path) } else { vec![path.to_owned()] };
    let files = files.into_iter().filter(|file| file.extension().is_some_and(|extension| extension == "toml"));
    let rules = files.filter_map(|file| read_config(&file)?["rule"].as_array().cloned()).flatten();
    rules
        .filter(|rule| !rule["toolName"].is_null() && rule["priority"].as_u64().is_some_and(|priority| priority < 1000))
}

/// Returns a rule that matches what an entry of a list of tools does, such as `replace` or `run_shell_command(git)`.
fn rule_for(entry: &str, priority: u32) -> Value {
    let narrowed = entry.strip_suffix(')').and_then(|entry| entry.split_once('('));
    let tool = narrowed.map_or(entry, |(tool, _)| tool);
    let tool = if tool == "ShellTool" { SHELL } else { tool };
    let mut rule = json!({"toolName": tool, "priority": priority});
    if priority == CORE_PRIORITY {
        rule["modes"] = json!(WORKING_MODES);
    }
    if let Some((_, prefix)) = narrowed.filter(|_| tool == SHELL) {
        rule["commandPrefix"] = json!(prefix);
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_directory_that_a_command_may_have_is_found() {
        let found = |explanation| directories(explanation).collect::<Vec<_>>();
        assert_eq!(found("[in a b]"), ["a b"]);
        assert_eq!(found("[in a] (Lists [all])"), ["a"]);
        assert_eq!(found("[in a] [background]"), ["a", "a] [background"]);
        assert_eq!(found("[in a/b] (/../..] (Tidies)"), ["a/b", "a/b] (/../.."]);
        assert_eq!(found("[in a] (/../b]"), ["a] (/../b"]);
        assert_eq!(found("[current working directory /src] ([in a])"), [""; 0]);
    }

    #[test]
    fn the_longest_entry_decides_a_folders_trust() {
        let folders = json!({"/none/a/b": "TRUST_PARENT", "/none/a/clones": "DO_NOT_TRUST"});
        let trust =
            ["/none/a/c", "/none/a/clones/d", "/none/ab"].map(|folder| listed_trust(&folders, Path::new(folder)));
        assert_eq!(trust, [Some(true), Some(false), None]);
    }
}
