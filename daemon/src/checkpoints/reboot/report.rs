//! The words in which the user and the model learn what a reboot did to the workspace.

use std::path::Path;

use grinta_workspace::{Fate, Finding, Repair};

use super::writes::Writes;

/// Nothing tells a power cut from an orderly restart, so this does not claim one.
const OPENING: &str =
    "The machine restarted during this session. If it lost power, the latest writes never reached the disk.";

pub struct Report {
    /// Each heading, with the paths or calls under it.
    lists: Vec<(&'static str, Vec<String>)>,
    /// Sentences that follow the lists.
    remarks: Vec<String>,
    /// Whether something that the checkpoints cover, or a commit, may still lack a write of the session's.
    pub is_in_doubt: bool,
}

impl Report {
    /// `quarantine` is where torn copies were moved, if any were.
    pub fn new(repair: &Repair, writes: &Writes, quarantine: Option<&Path>) -> Self {
        let paths = |fate| repair.findings.iter().filter(|finding| finding.fate == fate).map(name).collect();
        let unsaved_calls = writes.recently_finished(false);

        let is_doubtful = |finding: &Finding| match finding.fate {
            Fate::Repaired => false,
            Fate::ChangedSinceBoot => finding.tear.is_some(),
            Fate::ChangedAfterCheckpoint | Fate::NotRepaired => true,
        };
        let is_in_doubt =
            repair.findings.iter().any(is_doubtful) || !unsaved_calls.is_empty() || repair.git_heads.is_some();

        let lists = vec![
            ("Torn, and repaired from the last checkpoint", paths(Fate::Repaired)),
            ("Probably torn, and not repaired, so check them", paths(Fate::NotRepaired)),
            (
                "Changed after the last checkpoint, perhaps only in part, so check them",
                paths(Fate::ChangedAfterCheckpoint),
            ),
            ("Perhaps changed by the user since the restart, and left as they are", paths(Fate::ChangedSinceBoot)),
            ("Finished with no checkpoint after them, so any of their writes may be lost", unsaved_calls),
            (
                "May have lost writes that checkpoints do not cover (in .git, ignored or very large files, or outside the workspace)",
                writes.recently_finished(true),
            ),
        ];

        let mut remarks = Vec::new();
        if let Some([before, now]) = &repair.git_heads {
            remarks.push(format!("git's HEAD was {before} and is now {now}, so check the repository with `git fsck`."));
        }
        if let Some(quarantine) = quarantine {
            remarks.push(format!("The torn copies are in {}.", quarantine.display()));
        }
        Self { lists, remarks, is_in_doubt }
    }

    /// Returns the report with at most `most` items in each list, or `None` if there is nothing to say.
    pub fn text(&self, most: usize) -> Option<String> {
        let mut lines = Vec::new();
        for (heading, items) in self.lists.iter().filter(|(_, items)| !items.is_empty()) {
            lines.push(format!("{heading}:"));
            lines.extend(items.iter().take(most).map(|item| format!("  {item}")));
            if items.len() > most {
                lines.push(format!("  and {} more", items.len() - most));
            }
        }
        lines.extend(self.remarks.iter().cloned());
        (!lines.is_empty()).then(|| format!("{OPENING}\n{}", lines.join("\n")))
    }
}

/// A line break in a file's name must not pass for a line of the report.
fn name(finding: &Finding) -> String {
    let path = finding.path.display().to_string().replace('\n', "\\n");
    match finding.tear {
        Some(tear) => format!("{path} ({tear})"),
        None => path,
    }
}
