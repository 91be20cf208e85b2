//! Claude Code's settings files. Only what tightens is taken from them, so they need no trust.

pub(super) mod document;
mod rules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grinta_policy::{Rule, Rules};
use serde_json::Value;

use self::document::Unreadable;
pub(super) use self::rules::{Anchors, Translation, translate};
use super::{Inventory, count, directories, relative_name, way_up};
use crate::environment::Environment;
use crate::error::{Error, Result};

/// Where an administrator puts the settings for everyone.
const MANAGED_SETTINGS: &str = "/etc/claude-code/managed-settings.json";
/// A longer rule is cut where a notice names it.
const SHOWN_RULE_BYTES: usize = 120;
const PROJECT_SETTINGS: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// The settings that would change what a session does: each one's JSON pointer, its name, and Grinta's counterpart.
const UNUSED_SETTINGS: [(&str, &str, &str); 9] = [
    ("/hooks", "hooks", "`task.check`, `worktree.setup`, `[notify]` and deny rules do what most hooks do"),
    ("/permissions/allow", "allow rules", "Grinta asks only about risky actions; `policy.allow` lifts that"),
    ("/permissions/defaultMode", "`defaultMode`", "set `policy.mode` or `policy.autonomy`"),
    ("/permissions/additionalDirectories", "`additionalDirectories`", "`tools.readable` opens a directory for reading"),
    ("/permissions/blockReadsOutsideWorkingDirectories", "limits on reading outside", "use `--profile contained`"),
    ("/env", "`env` variables", "export them before you start a session"),
    ("/sandbox", "`sandbox` settings", "use `--profile contained`"),
    ("/enabledPlugins", "plugins", "add their MCP servers to .mcp.json"),
    ("/claudeMdExcludes", "`claudeMdExcludes`", "Grinta reads instructions only from inside the repository"),
];

/// What all the settings files that apply to a workspace say together.
#[derive(Default)]
pub struct ClaudeSettings {
    /// Their deny and ask rules, in Grinta's form.
    pub rules: Rules,
    /// The servers of `.mcp.json` that they turn off.
    pub disabled_servers: Vec<String>,
    /// How many of their rules hold. One may have become several of Grinta's.
    honoured: usize,
}

impl ClaudeSettings {
    /// Reads the administrator's, the user's and the project's files. It fails if one may have rules and cannot be read.
    pub fn read(environment: &Environment, workspace: &Path, inventory: &mut Inventory) -> Result<Self> {
        let directories = directories(environment, workspace);
        let root = &directories[0];
        let home = environment.home().map(|home| home.to_string_lossy().into_owned());
        let mut files = Vec::new();
        for path in [PathBuf::from(MANAGED_SETTINGS)]
            .into_iter()
            .chain(users_directory(environment).map(|own| own.join("settings.json")))
        {
            let source = format!("{}/", path.parent().unwrap_or(&path).display());
            files.push((path, Anchors { source, project: way_up(workspace, root), home: home.clone() }));
        }
        for directory in &directories {
            let up = way_up(workspace, directory);
            let anchors = Anchors { source: up.clone(), project: up, home: home.clone() };
            files.extend(PROJECT_SETTINGS.map(|name| (directory.join(name), anchors.clone())));
        }

        let mut settings = Self::default();
        for (index, (path, anchors)) in files.iter().enumerate() {
            // In the home, the project's file is the user's.
            if files[..index].iter().any(|(earlier, _)| earlier == path) {
                continue;
            }
            let name = relative_name(environment, root, workspace, path);
            match document::read(path) {
                Ok(Some(document)) => settings.take(&document, &name, anchors, inventory),
                Ok(None) => {}
                Err(Unreadable { why, fix, may_have_rules: true }) => {
                    let message = format!("cannot read the deny and ask rules in {}: {why}", path.display());
                    return Err(Error::invalid(message, format!("{fix}, since nothing runs without them")));
                }
                Err(Unreadable { why, fix, may_have_rules: false }) => {
                    inventory.warn(name, format!("is not read, so none of its rules hold: {why}"), fix)
                }
            }
        }
        if settings.honoured > 0 {
            inventory.loaded.push(format!("{} from Claude's settings", count(settings.honoured, "rule")));
        }
        Ok(settings)
    }

    fn take(&mut self, document: &Value, file: &str, anchors: &Anchors, inventory: &mut Inventory) {
        for (pointer, what, fix) in UNUSED_SETTINGS {
            if document.pointer(pointer).is_some_and(says_something) {
                inventory.set_aside(what, format!("in {file}: Grinta does not use that setting"), fix);
            }
        }

        let permissions = &document["permissions"];
        if !permissions.is_object() && !permissions.is_null() {
            inventory.warn(
                format!("`permissions` in {file}"),
                "is not an object, so no rule in it holds",
                "correct it",
            );
        }
        for (kind, rules) in [("deny", &mut self.rules.deny), ("ask", &mut self.rules.ask)] {
            if !document[kind].is_null() {
                inventory.warn(
                    format!("`{kind}` in {file}"),
                    "does not hold where it stands",
                    "move it into `permissions`",
                );
            }
            let written = match &permissions[kind] {
                Value::Null => &[],
                Value::Array(written) => written.as_slice(),
                other => std::slice::from_ref(other),
            };
            self.honoured += take_rules(written, kind, file, anchors, rules, inventory);
        }

        let disabled = document["disabledMcpjsonServers"].as_array().into_iter().flatten();
        self.disabled_servers.extend(disabled.filter_map(Value::as_str).map(str::to_owned));
    }
}

/// Returns the directory of the user's own files for Claude Code.
pub(super) fn users_directory(environment: &Environment) -> Option<PathBuf> {
    environment.path_in("CLAUDE_CONFIG_DIR").or_else(|| Some(environment.home()?.join(".claude")))
}

/// Adds the `written` rules of the list `kind` to `rules`, and returns how many hold. The inventory is told of the others.
fn take_rules(
    written: &[Value],
    kind: &str,
    file: &str,
    anchors: &Anchors,
    rules: &mut Vec<Rule>,
    inventory: &mut Inventory,
) -> usize {
    let mut honoured = 0;
    let mut idle = Vec::new();
    let mut impossible: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for rule in written {
        let shown = rule.as_str().map_or_else(|| rule.to_string(), str::to_owned);
        let shown = format!("`{}`", grinta_policy::text::head(&shown, SHOWN_RULE_BYTES));
        match rule.as_str().map(|rule| translate(rule, anchors)) {
            Some(Translation::Rules(mut translated)) => {
                translated.retain(|rule| !rules.contains(rule));
                rules.append(&mut translated);
                honoured += 1;
            }
            Some(Translation::NoSuchTool) => idle.push(shown),
            Some(Translation::Impossible(why)) => impossible.entry(why).or_default().push(shown),
            None => impossible.entry("a rule must be a string".to_owned()).or_default().push(shown),
        }
    }

    for (why, shown) in impossible {
        let what = format!("the {kind} rule{} {}", if shown.len() == 1 { "" } else { "s" }, shown.join(", "));
        inventory.warn(
            what,
            format!("in {file} cannot hold, since {why}"),
            format!("reword that, or use `policy.{kind}`"),
        );
    }
    if !idle.is_empty() {
        let why = format!("in {file}: {kind} {}", idle.join(", "));
        inventory.set_aside(
            "rules for tools that Grinta lacks",
            why,
            "nothing is needed, since the model cannot use them",
        );
    }
    honoured
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(says_something),
        Value::Bool(true) | Value::Number(_) | Value::String(_) => true,
    }
}
