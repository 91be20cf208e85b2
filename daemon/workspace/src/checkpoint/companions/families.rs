//! Finds the changes of a restore that must not be made if some path stays as it is.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::Databases;
use super::names::{self, Bond, Tie};
use crate::checkpoint::manifest::Node;
use crate::checkpoint::{Change, Store};
use crate::directory::Directory;
use crate::files::text::{SNIFF_BYTES, is_binary};
use crate::scope::split;

/// The changes of one restore, by the ties that they have with other paths.
pub(crate) struct Families<'a> {
    store: &'a Store,
    root: &'a Directory,
    changes: &'a [Change],
    databases: Databases<'a>,
    /// The members that each tie joins in each directory: changed files, and databases' entries with changes beneath.
    members: HashMap<&'a Path, HashMap<Tie, Vec<&'a Path>>>,
}

impl<'a> Families<'a> {
    /// `changes` are sorted by path.
    pub fn new(store: &'a Store, root: &'a Directory, changes: &'a [Change]) -> Self {
        let mut databases = Databases::new(&store.root, changes);
        let mut members: HashMap<_, HashMap<_, Vec<_>>> = HashMap::new();
        for change in changes {
            let bond = (!change.is_directory()).then_some(Bond::Likely);
            for (tie, member) in ties(&mut databases, &change.path, bond) {
                let tied = members.entry(split(member).0).or_default().entry(tie).or_default();
                if tied.last() != Some(&member) {
                    tied.push(member);
                }
            }
        }
        Self { store, root, changes, databases, members }
    }

    /// Lists the paths in the workspace that are changed, or may belong with something that is.
    pub fn present_relatives(&mut self) -> BTreeSet<PathBuf> {
        let mut relatives = BTreeSet::new();
        for (directory, members) in &self.members {
            let entries = self.root.descend(directory).and_then(|directory| directory.list()).unwrap_or_default();
            for (name, _) in entries {
                let path = directory.join(name);
                let ties = ties(&mut self.databases, &path, Some(Bond::Likely));
                if ties.iter().any(|(tie, member)| *member == path && members.contains_key(tie)) {
                    relatives.insert(path);
                }
            }
        }
        relatives
    }

    /// Returns the paths whose changes, with all beneath them, belong with `path`, directly or through each other. With
    /// no `bond`, its name counts for nothing, as a directory's does. A family is handed out once.
    pub fn take(&mut self, path: &Path, bond: Option<Bond>) -> BTreeSet<&'a Path> {
        let mut family = BTreeSet::new();
        let mut pending = self.take_closest(path, bond);
        while let Some(member) = pending.pop() {
            if family.insert(member) {
                let is_file = Change::find(self.changes, member).is_some_and(|change| !change.is_directory());
                pending.extend(self.take_closest(member, is_file.then_some(Bond::Likely)));
            }
        }
        family
    }

    fn take_closest(&mut self, path: &Path, bond: Option<Bond>) -> Vec<&'a Path> {
        let mut closest = Vec::new();
        for (tie, member) in ties(&mut self.databases, path, bond) {
            let directory = split(member).0;
            let is_stem = matches!(tie, Tie::Stem(_));
            let is_untaken = self.members.get(directory).is_some_and(|members| members.contains_key(&tie));
            if !is_untaken || is_stem && self.is_changed_text(path) {
                continue;
            }
            let tied = self.members.get_mut(directory).and_then(|members| members.remove(&tie)).unwrap_or_default();
            closest.extend(tied.into_iter().filter(|other| !is_stem || !self.is_changed_text(other)));
        }
        closest
    }

    /// Whether `path` is changed, and neither its name nor its content on either side shows it to be a data file.
    fn is_changed_text(&self, path: &Path) -> bool {
        let Some(Change { before, after, .. }) = Change::find(self.changes, path) else { return false };
        let starts = [before, after].into_iter().flatten().filter_map(|node| self.start_of(node, path));
        !names::is_data(split(path).1) && !starts.into_iter().any(|start| is_binary(&start))
    }

    /// Reads the first bytes of a file, from the workspace if the store lacks them.
    fn start_of(&self, node: &Node, path: &Path) -> Option<Vec<u8>> {
        let pack = &self.store.pack;
        if let Node::File { content, .. } = node {
            return pack.read(*content.chunks(pack, path).ok()?.first()?, path).ok();
        }
        let (file, _) = self.root.file_at(path).ok()?;
        let mut start = Vec::new();
        file.take(SNIFF_BYTES as u64).read_to_end(&mut start).ok()?;
        Some(start)
    }
}

/// Lists the ties of `path`, each with the entry that has it: `path` itself, or a directory of a database above it.
fn ties<'p>(databases: &mut Databases, path: &'p Path, bond: Option<Bond>) -> Vec<(Tie, &'p Path)> {
    let own = bond.into_iter().flat_map(|bond| names::ties(split(path).1, bond)).map(|tie| (tie, path));
    own.chain(databases.of(path).into_iter().map(|(marker, entry)| (Tie::Database(marker), entry))).collect()
}
