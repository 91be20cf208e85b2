//! Ends a new session's system prompt with the git branch and state.
//!
//! Nothing has been approved yet, and the repository may be a stranger's. So git is kept from running any program that
//! the repository's config names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use grinta_engine::Driver;
use grinta_policy::Masker;
use grinta_policy::text::head;
use runner_core::Supervisor;

use super::{Prepared, Setup};
use crate::blocking;
use crate::environment::Environment;
use crate::error::Result;
use crate::processes::Errand;
use crate::project::repository_of;

/// What stands before the status in the system prompt.
pub(super) const HEADING: &str = "\n# Git status at the start\n";

/// The session starts without the status if git takes longer.
const TIMEOUT: Duration = Duration::from_secs(2);
/// Further lines of the status are only counted.
const SHOWN_LINES: usize = 30;
/// A longer line of the status is cut.
const LINE_BYTES: usize = 200;

/// Prints the status of the workspace `$2` in the repository whose top is `$1`.
///
/// `git status` can run a file system monitor, hooks, the filters of changed files, a fetch of missing objects and the
/// same again in each submodule. All are turned off. Filters have no common switch, so each is emptied by its name,
/// which may hold `=`. A git older than 2.31 lacks the option for that, and fails.
const SCRIPT: &str = r#"
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG
export LC_ALL=C GIT_ALLOW_PROTOCOL= GIT_NO_LAZY_FETCH=1 NOTHING=
set -- -C "$2" --work-tree="$1" --no-pager --no-optional-locks -c safe.bareRepository=explicit
filters=$(git "$@" config --name-only --get-regexp '^filter\.') || [ $? = 1 ] || exit
while IFS= read -r key; do
    [ -z "$key" ] || set -- "$@" "--config-env=$key=NOTHING"
done <<END
$filters
END
exec git "$@" -c core.fsmonitor= -c core.hooksPath=/dev/null -c status.submoduleSummary=false \
    -c advice.statusHints=false -c color.status=false -c core.quotePath=false \
    status --long --no-column --no-renames --ignore-submodules=all --untracked-files=normal -- .
"#;

impl Prepared {
    /// Adds git's status to the system prompt, if the session has Grinta's own prompt and works in a repository.
    pub async fn add_git_status(&mut self, supervisor: &Supervisor) -> Result<()> {
        if self.spec.driver != Driver::Own {
            return Ok(());
        }
        let workspace = PathBuf::from(&self.spec.workspace);
        let start = workspace.clone();
        let Some(top) = blocking::run_in(&workspace, move || repository_of(&start).map(Path::to_owned)).await else {
            return Ok(());
        };

        let mut setup = Setup::of(&self.spec)?;
        if setup.config.model.system_prompt.is_none()
            && let Some(status) = status(&top, &workspace, &self.environment, supervisor).await
        {
            // The status is a list of paths, and a password that is also a name must not hide one.
            let secrets = self.environment.secrets().into_iter().filter(|secret| !secret.could_be_name());
            let status = Masker::new(secrets).mask(&status).into_owned();
            setup.system_prompt += &format!("{HEADING}{}", shorten(&status));
            self.spec.setup = setup.stored();
        }
        Ok(())
    }
}

/// Returns `None` if git is missing, fails or is too slow.
async fn status(top: &Path, workspace: &Path, environment: &Environment, supervisor: &Supervisor) -> Option<String> {
    let mut argv: Vec<OsString> = ["/bin/sh", "-c", SCRIPT, "sh"].map(OsString::from).into();
    argv.extend([top.into(), workspace.into()]);
    // Started in the workspace, a relative entry of `PATH` could find a `git` of the repository's own.
    let directory = Path::new("/");
    let errand = Errand { label: "git", session: None, argv, directory, environment, input: &[], timeout: TIMEOUT };
    errand.run(supervisor).await.ok()
}

/// Indents the first lines, so that no name in them can pass for a part of the prompt.
fn shorten(status: &str) -> String {
    let mut lines = status.lines().filter(|line| !line.trim().is_empty());
    let mut shown: String =
        lines.by_ref().take(SHOWN_LINES).map(|line| format!("    {}\n", head(line, LINE_BYTES))).collect();
    let left_out = lines.count();
    if left_out > 0 {
        shown += &format!("    [at least {left_out} more lines]\n");
    }
    shown
}
