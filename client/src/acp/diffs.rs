//! An edit's unified diff as ACP's diffs, which an editor draws itself.
//!
//! The journal keeps an edit's hunks and not its whole files, so each hunk becomes one diff.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{Diff, ToolCallContent};

use super::content::code;
use crate::patch::{self, Line};

/// The label of a file on the side of a change where it does not exist.
const ABSENT: &str = "/dev/null";
/// The remark that follows a file's last line, if that has no line ending.
const NO_NEWLINE: &str = "No newline at end of file";

/// Returns a diff for each hunk, and then as text whatever else the patch says, such as that it was cut short.
pub(super) fn content(patch: &str, workspace: &Path) -> Vec<ToolCallContent> {
    let mut diffs: Vec<Diff> = Vec::new();
    let mut remarks = String::new();
    let mut before = ABSENT;
    let mut after = ABSENT;
    let mut last_sign = ' ';
    for line in patch::parse(patch) {
        match line {
            Line::Before(label) => before = label,
            Line::After(label) => after = label,
            // Hunks that name no file cannot be drawn, and must still be seen.
            Line::Gap if before == ABSENT && after == ABSENT => return Vec::from_iter(code("diff", patch)),
            Line::Gap => {
                let old_text = (before != ABSENT).then(String::new);
                diffs.push(Diff::new(path(before, after, workspace), "").old_text(old_text));
            }
            Line::Text { sign, text, .. } => {
                last_sign = sign;
                for side in sides(diffs.last_mut(), sign) {
                    side.push_str(text);
                }
            }
            Line::Remark(NO_NEWLINE) => {
                for side in sides(diffs.last_mut(), last_sign) {
                    side.pop();
                }
            }
            Line::Remark(text) => remarks.extend([text, "\n"]),
        }
    }
    diffs.into_iter().map(ToolCallContent::Diff).chain(code("", &remarks)).collect()
}

/// Returns the texts of a diff that have a line with this sign.
fn sides(diff: Option<&mut Diff>, sign: char) -> impl Iterator<Item = &mut String> {
    diff.into_iter().flat_map(move |diff| {
        let old = diff.old_text.as_mut().filter(|_| sign != '+');
        let new = (sign != '-').then_some(&mut diff.new_text);
        old.into_iter().chain(new)
    })
}

/// Returns the absolute path of the file that has these labels. Grinta's own tools put `a/` and `b/` before a path.
fn path(before: &str, after: &str, workspace: &Path) -> PathBuf {
    let path = match (before, after) {
        (label, ABSENT) => label.strip_prefix("a/").unwrap_or(label),
        (_, label) if before == after => label,
        (_, label) => label.strip_prefix("b/").unwrap_or(label),
    };
    workspace.join(path)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Compares the path, the old text and the new text of each diff, and the text of any other content.
    #[track_caller]
    fn check(patch: &str, expected: Value) {
        let brief = |part| match part {
            ToolCallContent::Diff(diff) => json!([diff.path, diff.old_text, diff.new_text]),
            other => json!(other)["content"]["text"].clone(),
        };
        assert_eq!(Value::from_iter(content(patch, Path::new("/w")).into_iter().map(brief)), expected);
    }

    #[test]
    fn each_hunk_is_a_diff_with_its_exact_text() {
        check(
            "--- a/q.sql\n+++ b/q.sql\n@@ -9,2 +9,2 @@\n--- old\r\n+++ new\r\n same\r\n\
             @@ -20 +20 @@\n-end\n\\ No newline at end of file\n+end\n",
            json!([["/w/q.sql", "-- old\r\nsame\r\n", "++ new\r\nsame\r\n"], ["/w/q.sql", "end", "end\n"]]),
        );
    }

    #[test]
    fn a_new_file_has_no_old_text_and_a_deleted_one_keeps_its_path() {
        check(
            "--- /dev/null\n+++ b/b/new\n@@ -0,0 +1 @@\n+x\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-y\n",
            json!([["/w/b/new", null, "x\n"], ["/w/old", "y\n", ""]]),
        );
    }

    #[test]
    fn an_agent_s_labels_are_paths() {
        check("--- /w/f\n+++ /w/f\n@@ -1 +1 @@\n-x\n+y\n", json!([["/w/f", "x\n", "y\n"]]));
        check("--- b/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+y\n", json!([["/w/b/f", "x\n", "y\n"]]));
    }

    #[test]
    fn a_patch_that_was_cut_says_so_and_goes_on_with_the_next_file() {
        check(
            "--- /dev/null\n+++ b/big\n@@ -0,0 +1,900 @@\n+x\n[cut]\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-x\n+y\n",
            json!([["/w/big", null, "x\n"], ["/w/f", "x\n", "y\n"], "```\n[cut]\n```"]),
        );
    }

    #[test]
    fn what_names_no_file_is_shown_as_text() {
        check("@@ -1 +1 @@\n-x\n+y\n", json!(["```diff\n@@ -1 +1 @@\n-x\n+y\n```"]));
        check("", json!([]));
    }
}
