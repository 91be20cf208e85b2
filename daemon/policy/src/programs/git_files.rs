//! Analyzes the git commands that replace or delete working files, by whether a checkpoint holds those.

use super::Arguments;
use crate::access::{self, Access};
use crate::places::SOME_NAME;
use crate::shell::{ANY_DEPTH, Analyzer};
use crate::{Harm, Level};

impl Analyzer<'_> {
    /// Records what the subcommand at the start of `arguments` does to working files.
    pub(super) fn git_files(&mut self, arguments: &[String]) {
        let Some((subcommand, arguments)) = arguments.split_first() else { return };
        let valued = "-b -B -c -C -s --source --orphan -e --exclude --pathspec-from-file";
        let options = Arguments::parse(arguments, valued);
        let operands = &options.operands[..];
        let named = arguments.iter().position(|word| word == "--").map(|dashes| &arguments[dashes + 1..]);
        let named: Vec<&str> = named.unwrap_or_default().iter().map(String::as_str).collect();
        let is_forced = options.has("-f --force --discard-changes");
        match subcommand.as_str() {
            _ if options.has("--help") => {}
            "checkout" | "restore" if options.has("--pathspec-from-file") => self.discards_all(Access::Restore),
            "checkout" if !named.is_empty() => self.restore(&named),
            "checkout" | "switch" if is_forced => self.discards_all(Access::Restore),
            "checkout" if !options.has("-b -B --orphan") => {
                // The first operand is a branch, unless it looks like a path or a file has its name.
                let is_path = |first: &&str| first.starts_with(['.', ':']) || first.contains('*') || self.exists(first);
                self.restore(&operands[usize::from(operands.first().is_some_and(|first| !is_path(first)))..]);
            }
            "restore" if options.has("-W --worktree") || !options.has("-S --staged") => self.restore(operands),
            "reset" if options.has("--hard --merge") => {
                self.discards_all(Access::Restore);
                if operands.iter().any(|commit| *commit != "HEAD") {
                    self.findings.add_harm(Level::High, Harm::UnsavedFiles, "may take commits off the branch");
                }
            }
            "rm" if !options.has("--cached -n --dry-run") => self.restore(operands),
            "clean" if !options.has("-n --dry-run") => {
                let access = if options.has("-x -X") { Access::DeleteTree } else { Access::Restore };
                if operands.is_empty() {
                    return self.discards_all(access);
                }
                self.findings.add_harm(Level::High, Harm::SavedFiles, "deletes files that git does not track");
                self.record_accesses(access, operands);
            }
            _ => {}
        }
    }

    /// Records that git replaces the files that `pathspecs` name.
    fn restore(&mut self, pathspecs: &[&str]) {
        for pathspec in pathspecs {
            match pathspec.strip_prefix(':') {
                Some(_) => self.discards_all(Access::Restore),
                // Git matches a pattern at any depth.
                None if pathspec.starts_with("*.") => {
                    self.record_access(Access::Restore, &format!(".{ANY_DEPTH}{pathspec}"));
                }
                // The names that `git diff --name-only` prints may be those of any files.
                None if pathspec.starts_with(SOME_NAME) => {
                    self.record_loss(Access::Restore, ".");
                }
                None => self.record_access(Access::Restore, pathspec),
            }
        }
    }

    /// Records that git discards work in files that the command does not name.
    fn discards_all(&mut self, access: Access) {
        self.findings.add_harm(Level::High, Harm::SavedFiles, "discards uncommitted work");
        if access != Access::Restore {
            return access::judge_loss_of_all(self.findings, self.places);
        }
        access::judge_loss(self.findings, self.places, access, &self.places.root());
        // The command may run in a repository of its own inside the workspace.
        self.record_loss(access, ".");
    }
}
