//! The debug adapters, language servers and MCP servers that a session would find. All are optional.

use std::path::Path;

use super::Check;
use crate::config::Config;
use crate::environment::Environment;
use crate::tools::survey;

pub fn check(config: &Config, workspace: &Path, environment: &Environment) -> impl Iterator<Item = Check> {
    survey(config, workspace, environment).into_iter().map(|finding| match finding.fix {
        None => Check::ok(&finding.name, finding.detail),
        Some(fix) => Check::warning(&finding.name, finding.detail, fix),
    })
}
