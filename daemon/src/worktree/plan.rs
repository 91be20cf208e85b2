//! Choosing a worktree's base, branch and directory. Nothing is made here.

use std::path::{Path, PathBuf};

use grinta_engine::task::WorktreeWish;
use grinta_engine::{Base, Worktree};

use super::create::refusal;
use super::{Checkout, Git};
use crate::blocking::exists;
use crate::error::{Error, Result};
use crate::layout::workspace_folder;

/// A longer `--base` or `--branch` is refused.
const REF_BYTES: usize = 200;
/// A default branch takes words of the name or prompt until it has this many characters of them.
const SLUG_CHARS: usize = 40;

/// Returns a readable branch for the session `id`, from its name or else its masked prompt.
///
/// Names are unique, and prompts are not. So only a branch that spells a name exactly does without the id.
pub fn default_branch(id: &str, name: Option<&str>, prompt: &str) -> String {
    let first_line = prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let mut slug = String::new();
    for word in name.unwrap_or(first_line).split(|each: char| !each.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if !slug.is_empty() && slug.chars().count() + word.chars().count() > SLUG_CHARS {
            break;
        }
        slug.extend(word.to_lowercase().chars().take(SLUG_CHARS).chain(['-']));
    }
    match name {
        Some(name) if slug.strip_suffix('-') == Some(name) => format!("grinta/{name}"),
        Some(_) | None => format!("grinta/{slug}{id}"),
    }
}

impl Git<'_> {
    /// Checks a wish that is to be carried out later, and ties it to the branch that is checked out in `origin` now.
    ///
    /// With `base_may_come`, a base that does not exist yet is no error.
    pub async fn confirm(&self, origin: &Path, wish: WorktreeWish, base_may_come: bool) -> Result<WorktreeWish> {
        if base_may_come && let Some(base) = &wish.base {
            check_length(base)?;
            self.plan(origin, &WorktreeWish { base: None, ..wish.clone() }).await?;
            return Ok(wish);
        }
        let planned = self.plan(origin, &wish).await?.worktree.base.expect("a plan has a base");
        let base = match (planned.branch, wish.base) {
            (Some(branch), _) => format!("refs/heads/{branch}"),
            (None, Some(given)) if !given.starts_with("HEAD") && !given.starts_with('@') => given,
            (None, _) => planned.commit,
        };
        Ok(WorktreeWish { base: Some(base), ..wish })
    }

    /// Chooses the base, the directory and the branch for a worktree of the repository around `origin`.
    pub async fn plan(&self, origin: &Path, wish: &WorktreeWish) -> Result<Checkout> {
        let refuse = |why| refusal(origin, why);
        let repository = self.run(origin, &["rev-parse", "--show-toplevel"]).await.map_err(refuse)?;
        let common = self.run(&repository, &["rev-parse", "--git-common-dir"]).await.map_err(refuse)?;
        let git_directory = Some(Path::new(&repository).join(common));

        let data = self.data_directory()?;
        let parent = data.join("grinta/worktrees").join(workspace_folder(&repository));
        if parent.starts_with(&repository) {
            let message = format!("worktrees go in {}, which is inside this repository", data.display());
            return Err(Error::invalid(message, "set XDG_DATA_HOME to a directory outside it"));
        }
        let base = Some(self.base(&repository, wish.base.as_deref()).await?);
        let branch = match &wish.branch {
            Some(branch) => self.require_free(&repository, branch).await?,
            None => self.free_default(&repository, &wish.default_branch).await?,
        };

        // An idempotency key gives the same id in every state directory, so the name may have been used.
        let mut path = parent.join(self.session.as_str());
        let mut tries = 1;
        while exists(&path).await {
            tries += 1;
            path = parent.join(format!("{}-{tries}", self.session));
        }
        let worktree = Worktree { repository, path: path.to_string_lossy().into_owned(), branch, base };
        Ok(Checkout { worktree, git_directory, unanswered: None, is_unfinished: true })
    }

    fn data_directory(&self) -> Result<PathBuf> {
        let named = self.environment.path_in("XDG_DATA_HOME");
        let data = named.or_else(|| Some(self.environment.home()?.join(".local/share")));
        data.ok_or_else(|| Error::invalid("there is no home directory", "set XDG_DATA_HOME"))
    }

    async fn base(&self, repository: &str, given: Option<&str>) -> Result<Base> {
        let wanted = given.unwrap_or("HEAD");
        check_length(wanted)?;
        let commit = ["rev-parse", "--verify", "--end-of-options", &format!("{wanted}^{{commit}}")];
        let commit = self.ask(repository, &commit).await.map_err(|why| refusal(Path::new(repository), why))?;
        let commit = commit.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        let commit = commit.ok_or_else(|| match given {
            None => refusal(Path::new(repository), "HEAD names no commit".to_owned()),
            Some(_) => Error::invalid(
                format!("the base {wanted:?} is no branch, tag or commit of {repository}"),
                "list them with `git branch --all`, and `git fetch` if it is new",
            ),
        })?;

        let full_name = ["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", wanted];
        let full_name = self.run(repository, &full_name).await.map_err(|why| refusal(Path::new(repository), why))?;
        let branch = full_name.strip_prefix("refs/heads/").map(str::to_owned);
        Ok(Base { reference: branch.clone().unwrap_or_else(|| wanted.to_owned()), branch, commit })
    }

    /// Returns `branch` if it can be made.
    async fn require_free(&self, repository: &str, branch: &str) -> Result<String> {
        check_length(branch)?;
        let checked = self.ask(repository, &["check-ref-format", &format!("refs/heads/{branch}")]).await;
        let is_well_formed = checked.map_err(|why| refusal(Path::new(repository), why))?.is_some();
        if !is_well_formed || branch.starts_with('-') || ["HEAD", "@"].contains(&branch) {
            return Err(Error::invalid(
                format!("{branch:?} cannot be the name of a branch"),
                "choose one such as fix/login",
            ));
        }
        match self.branch_in_the_way(repository, branch).await? {
            None => Ok(branch.to_owned()),
            Some(other) if other == branch => Err(Error::invalid(
                format!("the branch {branch} exists already"),
                format!("choose another `--branch`, or start from it with `--base {branch}`"),
            )),
            Some(other) => Err(clash(branch, &other)),
        }
    }

    /// Returns `preferred`, or the first free name that is made from it.
    async fn free_default(&self, repository: &str, preferred: &str) -> Result<String> {
        let id = self.session.as_str();
        let with_id = if preferred.ends_with(id) { preferred.to_owned() } else { format!("{preferred}-{id}") };
        let mut branch = preferred.to_owned();
        let mut tries = 1;
        while let Some(other) = self.branch_in_the_way(repository, &branch).await? {
            if branch.starts_with(&format!("{other}/")) {
                return Err(clash(&branch, &other));
            }
            if branch == preferred && branch != with_id {
                branch.clone_from(&with_id);
            } else {
                tries += 1;
                branch = format!("{with_id}-{tries}");
            }
        }
        Ok(branch)
    }

    /// Finds a branch that has this name, or that git cannot have beside it, as it cannot have both `a` and `a/b`.
    async fn branch_in_the_way(&self, repository: &str, branch: &str) -> Result<Option<String>> {
        let parents = branch.match_indices('/').map(|(end, _)| &branch[..end]);
        // A pattern with a wildcard matches the whole name. One without also matches all that lies below it.
        let exactly = |name: &str| {
            let (start, last) = name.split_at(name.floor_char_boundary(name.len() - 1));
            format!("refs/heads/{start}\\{last}")
        };
        let patterns: Vec<_> = parents.map(exactly).chain([format!("refs/heads/{branch}")]).collect();
        let mut arguments = vec!["for-each-ref", "--count=1", "--format=%(refname:lstrip=2)"];
        arguments.extend(patterns.iter().map(String::as_str));
        let found = self.run(repository, &arguments).await.map_err(|why| refusal(Path::new(repository), why))?;
        Ok(Some(found).filter(|found| !found.is_empty()))
    }
}

fn clash(branch: &str, other: &str) -> Error {
    Error::invalid(
        format!("git cannot have a branch {branch} beside the branch {other}"),
        "choose another with `--branch`",
    )
}

fn check_length(name: &str) -> Result<()> {
    if name.is_empty() || name.len() > REF_BYTES || name.contains(char::is_control) {
        let message = format!("a base or a branch has 1 to {REF_BYTES} bytes, and no control character");
        return Err(Error::invalid(message, "give a name such as main"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::default_branch;

    #[test]
    fn a_default_branch_is_readable_and_valid() {
        for (name, prompt, branch) in [
            (Some("fix-login"), "whatever", "grinta/fix-login"),
            (Some("Fix Login!"), "", "grinta/fix-login-7k2f"),
            (None, "\nFix the `..lock` bug.\nMore", "grinta/fix-the-lock-bug-7k2f"),
            (None, "Übersetze die Hilfe", "grinta/übersetze-die-hilfe-7k2f"),
            (
                None,
                "one two three four five six seven eight nine",
                "grinta/one-two-three-four-five-six-seven-eight-7k2f",
            ),
            (None, "?!", "grinta/7k2f"),
        ] {
            assert_eq!(default_branch("7k2f", name, prompt), branch);
        }
    }
}
