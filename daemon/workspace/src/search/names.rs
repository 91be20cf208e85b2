//! Lists a workspace's files by name, for a person. So the person's own ignore rules count, which no checkpoint reads.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::FileType;

use super::walk::MAX_ENTRIES;
use crate::directory::Directory;
use crate::git::{self, GIT};
use crate::patterns::{Patterns, Verdict};
use crate::rules::{self, Rules};
use crate::{FileError, Workspace};

/// The file of rules that ripgrep and fd read. They override git's.
const IGNORE: &str = ".ignore";

impl Workspace {
    /// Lists up to `most` files that are not ignored, the shallowest first. Paths that are not UTF-8 are left out.
    ///
    /// `global_excludes` is the text of the rules that the user has given git for every repository.
    pub fn file_names(&self, most: usize, global_excludes: &[u8]) -> Result<Vec<String>, FileError> {
        let root = self.root();
        let start = self.resolve(".")?;
        let top = git::repository_of(root).unwrap_or(root);
        let global = Rules::default().overridden_by(Some(Arc::new(Patterns::parse(global_excludes))), top);
        let outer = Rules::above(root, root, &rules::read);
        let mut queue = VecDeque::from([(start.as_path().to_owned(), outer, overrides_above(root))]);
        let mut names = Vec::new();
        let mut seen = 0;

        while names.len() < most
            && seen <= MAX_ENTRIES
            && let Some((path, outer, overrides)) = queue.pop_front()
        {
            let listed = self.directory.reach(&path).and_then(|directory| Ok((directory.list()?, directory)));
            let (entries, directory) = match listed {
                Ok(listed) => listed,
                Err(error) if path.as_path() == start.as_path() => return Err(FileError::at(&start, error)),
                Err(_) => continue,
            };
            seen += entries.len();
            let place = root.join(&path);
            let of_git = outer.within(&directory, &place, &entries, &rules::read);
            let overrides = overrides.overridden_by(rules::read(&directory, IGNORE.as_ref()), &place);
            for (name, kind) in entries {
                let is_directory = kind == FileType::Directory;
                let verdict =
                    [&overrides, &of_git, &global].into_iter().find_map(|it| it.verdict(&place, &name, is_directory));
                if verdict == Some(Verdict::Ignored) || name == GIT {
                    continue;
                }
                if is_directory {
                    queue.push_back((path.join(name), of_git.clone(), overrides.clone()));
                } else {
                    names.extend(path.join(name).to_str().map(str::to_owned));
                }
            }
        }
        names.truncate(most);
        Ok(names)
    }
}

/// Collects the rules of the `.ignore` files in the directories above `path`.
fn overrides_above(path: &Path) -> Rules {
    let Some(parent) = path.parent() else { return Rules::default() };
    let patterns = Directory::open(parent).ok().and_then(|directory| rules::read(&directory, IGNORE.as_ref()));
    overrides_above(parent).overridden_by(patterns, parent)
}
