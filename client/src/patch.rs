//! Reads the unified diffs that the API gives for edits.

/// One line of a patch.
pub enum Line<'a> {
    /// The label that a file has before the change, as it follows `---`.
    Before(&'a str),
    /// The label that a file has after the change, as it follows `+++`.
    After(&'a str),
    /// The start of a hunk.
    Gap,
    /// A line of the file with its line ending. Its sign is `+`, `-` or a space.
    Text { number: usize, sign: char, text: &'a str },
    /// A line about the file, such as "No newline at end of file".
    Remark(&'a str),
}

/// The position in a hunk, in the old file and in the new one.
#[derive(Default)]
struct Hunk {
    old: Side,
    new: Side,
}

#[derive(Default)]
struct Side {
    /// The number of the next line.
    number: usize,
    /// How many lines the hunk has left.
    left: usize,
}

/// Says what each line of a patch is. The patch may have been cut short anywhere.
pub fn parse(patch: &str) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let mut hunk = Hunk::default();
    for whole in patch.split_inclusive('\n') {
        let line = whole.lines().next().unwrap_or_default();
        // Only the counts tell a removed "-- comment" from a file's header.
        let inside = hunk.old.left + hunk.new.left > 0;
        match line.chars().next().unwrap_or(' ') {
            sign @ ('+' | '-' | ' ') if inside => {
                let text = whole.strip_prefix(sign).unwrap_or(whole);
                lines.push(Line::Text { number: hunk.advance(sign), sign, text });
            }
            _ if let Some(next) = Hunk::parse(line) => {
                hunk = next;
                lines.push(Line::Gap);
            }
            _ if let Some(label) = line.strip_prefix("--- ") => lines.push(Line::Before(label)),
            _ if let Some(label) = line.strip_prefix("+++ ") => lines.push(Line::After(label)),
            _ if line.starts_with("diff ") || line.starts_with("index ") => {}
            _ if let Some(remark) = line.strip_prefix("\\ ") => lines.push(Line::Remark(remark)),
            _ => {
                // The hunk was cut short here, and another file may follow.
                hunk = Hunk::default();
                lines.push(Line::Remark(line));
            }
        }
    }
    lines
}

impl Hunk {
    /// Reads a header such as `@@ -8,3 +8,4 @@`.
    fn parse(line: &str) -> Option<Self> {
        let side = |range: &str| {
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            Some(Side { number: start.parse::<u32>().ok()? as usize, left: count.parse::<u32>().ok()? as usize })
        };
        let (old, new) = line.strip_prefix("@@ -")?.split_once(" @@")?.0.split_once(" +")?;
        Some(Self { old: side(old)?, new: side(new)? })
    }

    /// Passes one line, and returns its number.
    fn advance(&mut self, sign: char) -> usize {
        let number = if sign == '-' { self.old.number } else { self.new.number };
        for (side, absent) in [(&mut self.old, '+'), (&mut self.new, '-')] {
            if sign != absent {
                side.number += 1;
                side.left = side.left.saturating_sub(1);
            }
        }
        number
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;

    #[test]
    fn only_the_lines_that_open_a_file_are_left_out_of_a_diff() {
        let sample = "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -8,2 +8,2 @@ fn f\n é\n--- a\n+b\n\\ No newline\n";
        grinta_fuzz::Target::new("unified diffs", [sample]).words("@@ - + , 0 4294967295 é").run(|input, _| {
            let patch = String::from_utf8_lossy(input);
            let lines = parse(&patch);
            let is_shown = |line: &&str| !line.starts_with("diff ") && !line.starts_with("index ");
            assert_eq!(lines.len(), patch.split_inclusive('\n').filter(is_shown).count());
            lines.iter().any(|line| matches!(line, Line::Text { .. }))
        });
    }
}
