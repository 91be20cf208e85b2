//! Applies a patch's hunks to a file. Lines that a hunk only quotes keep their own bytes and endings.

use std::borrow::Cow;
use std::ops::Range;

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::text::{BOM, Filter, ends_lines_in_cr};
use super::{Draft, FileError, Hunk, Proposal, nearest};

/// The ways in which a hunk's line is compared with the file's, from the strictest to the most lenient.
const COMPARISONS: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

/// One line of the file.
struct Line<'a> {
    bytes: &'a [u8],
    /// This is empty only for a last line that has no ending.
    ending: &'a [u8],
    /// The line as a model sees it.
    text: Cow<'a, str>,
}

/// Why a hunk has no place in the file.
enum Miss<'a> {
    Landmark(&'a str),
    Lines,
    /// Its lines occur, but only above the hunk before it or above its landmarks.
    Order,
    /// The line with this index is indented otherwise than the hunk has it, so the new lines' indentation is a guess.
    Indentation(usize),
}

impl<'a> Draft<'a> {
    /// Proposes to apply `hunks` in turn. Each goes to the first place that fits it after the one before.
    pub fn apply_hunks(self, hunks: &[Hunk], filter: Filter) -> Result<Proposal<'a>, FileError> {
        let file = self.existing_text()?;
        let body = file.strip_prefix(BOM.as_bytes()).unwrap_or(file);
        let lines = split_lines(body);
        let is_utf8 = file.is_utf8();

        let mut patched = Vec::new();
        let mut done = 0;
        for (index, hunk) in hunks.iter().enumerate() {
            let place = find_place(&lines, done, hunk).map_err(|miss| FileError::HunkMismatch {
                path: self.path.to_string(),
                hunk: index + 1,
                advice: self.advise(&miss, hunk, filter),
            })?;
            patched.extend(lines[done..place.start].iter().map(Line::parts));
            done = place.end;

            let replacement = replace(&lines, place.clone(), hunk);
            let is_added = |bytes: &[u8]| !lines[place.clone()].iter().any(|line| line.bytes == bytes);
            if !is_utf8 && replacement.iter().any(|(bytes, _)| !bytes.is_ascii() && is_added(bytes)) {
                return Err(FileError::Encoding { path: self.path.to_string() });
            }
            patched.extend(replacement);
        }
        patched.extend(lines[done..].iter().map(Line::parts));

        let mut after = file[..file.len() - body.len()].to_vec();
        join_lines(&patched, &lines, &mut after);
        let summary = format!("Updated {}.", self.path);
        self.propose(after, summary)
    }

    fn advise(&self, miss: &Miss, hunk: &Hunk, filter: Filter) -> String {
        match miss {
            Miss::Landmark(landmark) => {
                format!("No line after the hunks before it holds {landmark:?}, the text after its @@.")
            }
            Miss::Order => "Its lines come earlier in the file. Put the hunks in the file's order.".to_owned(),
            Miss::Indentation(index) => format!(
                "Line {} is indented otherwise than the hunk has it. Give the old and the new lines their full \
                 indentation, after the sign.",
                index + 1
            ),
            Miss::Lines => nearest::advice(&filter(&self.present()), &filter(&hunk.old), "the hunk"),
        }
    }
}

/// A line's bytes and its ending.
type Parts<'a> = (&'a [u8], &'a [u8]);

impl<'a> Line<'a> {
    fn parts(&self) -> Parts<'a> {
        (self.bytes, self.ending)
    }
}

fn split_lines(body: &[u8]) -> Vec<Line<'_>> {
    let last_byte = if ends_lines_in_cr(body) { b'\r' } else { b'\n' };
    let lines = body.split_inclusive(|&byte| byte == last_byte).map(|line| {
        let ending_bytes = if line.ends_with(b"\r\n") { 2 } else { usize::from(line.ends_with(&[last_byte])) };
        let (bytes, ending) = line.split_at(line.len() - ending_bytes);
        Line { bytes, ending, text: bytes.to_str_lossy() }
    });
    lines.collect()
}

/// Writes out `patched`. It ends in a line ending only if the `original` did, or was empty.
fn join_lines(patched: &[Parts], original: &[Line], out: &mut Vec<u8>) {
    let usual_ending = original.iter().rev().map(|line| line.ending).find(|ending| !ending.is_empty());
    let lacks_last_ending = original.last().is_some_and(|line| line.ending.is_empty());
    for (index, &(bytes, ending)) in patched.iter().enumerate() {
        out.extend(bytes);
        if index + 1 < patched.len() || !lacks_last_ending {
            out.extend(if ending.is_empty() { usual_ending.unwrap_or(b"\n") } else { ending });
        }
    }
}

/// Finds the lines that `hunk` replaces, at or after the line with index `from`.
fn find_place<'h>(lines: &[Line], from: usize, hunk: &'h Hunk) -> Result<Range<usize>, Miss<'h>> {
    let mut last_landmark = None;
    for landmark in &hunk.landmarks {
        let start = last_landmark.map_or(from, |last| last + 1);
        let found = find_landmark(lines, start, landmark);
        // Several hunks in one function each name it, though the first has passed its opening line.
        let is_passed = !hunk.old.is_empty() && find_landmark(&lines[..from], 0, landmark).is_some();
        match found {
            Some(_) => last_landmark = found,
            None if is_passed => {}
            None => return Err(Miss::Landmark(landmark)),
        }
    }

    let wanted: Vec<&str> = hunk.old.lines().collect();
    if wanted.is_empty() {
        let at = last_landmark.filter(|_| !hunk.is_at_end).map_or(lines.len(), |landmark| landmark + 1);
        return Ok(at..at);
    }
    let earliest = last_landmark.unwrap_or(from);
    let at_end = lines.len().saturating_sub(wanted.len()).max(earliest);
    let found = if hunk.is_at_end { find_lines(lines, at_end, &wanted) } else { None };
    match found.or_else(|| find_lines(lines, earliest, &wanted)) {
        Some(start) => match find_misindented(&lines[start..], hunk) {
            Some(index) => Err(Miss::Indentation(start + index)),
            None => Ok(start..start + wanted.len()),
        },
        None if find_lines(lines, 0, &wanted).is_some() => Err(Miss::Order),
        None => Err(Miss::Lines),
    }
}

/// Finds a line that new lines replace or adjoin, and whose indentation the hunk has wrong. `lines` start at its place.
fn find_misindented(lines: &[Line], hunk: &Hunk) -> Option<usize> {
    let old: Vec<&str> = hunk.old.lines().collect();
    let new: Vec<&str> = hunk.new.lines().collect();
    let has_text = |index: &usize| !old[*index].trim().is_empty();
    let differs = |index: &usize| indentation(old[*index]) != indentation(&lines[*index].text);

    let changes = capture_diff_slices(Algorithm::Myers, &old, &new);
    let mut additions = changes.iter().filter(|change| matches!(change.tag(), DiffTag::Insert | DiffTag::Replace));
    additions.find_map(|change| {
        let replaced = change.old_range();
        let mut nearest = replaced.clone().chain((0..replaced.start).rev()).chain(replaced.end..old.len());
        nearest.find(has_text).filter(differs)
    })
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// Finds the line that is `landmark`, or failing that the first that holds it.
fn find_landmark(lines: &[Line], from: usize, landmark: &str) -> Option<usize> {
    let indices = from..lines.len();
    let whole = indices.clone().find(|&index| lines[index].text.trim() == landmark);
    whole.or_else(|| indices.into_iter().find(|&index| lines[index].text.contains(landmark)))
}

/// Finds where the `wanted` lines start, by the strictest comparison under which they occur.
fn find_lines(lines: &[Line], from: usize, wanted: &[&str]) -> Option<usize> {
    let offset = COMPARISONS.iter().find_map(|compared| {
        let agree = |(line, wanted): (&Line, &&str)| compared(&line.text) == compared(wanted);
        lines[from..].windows(wanted.len()).position(|window| window.iter().zip(wanted).all(agree))
    })?;
    Some(from + offset)
}

/// Returns what takes the place of the lines at `place`. A new line ends like the one that it replaces or follows.
fn replace<'a>(lines: &[Line<'a>], place: Range<usize>, hunk: &'a Hunk) -> Vec<Parts<'a>> {
    let old: Vec<&str> = hunk.old.lines().collect();
    let new: Vec<&str> = hunk.new.lines().collect();

    let mut replacement = Vec::new();
    for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let replaced = place.start + change.old_range().start..place.start + change.old_range().end;
        if change.tag() == DiffTag::Equal {
            replacement.extend(lines[replaced].iter().map(Line::parts));
        } else {
            let ending = lines.get(replaced.end.saturating_sub(1)).map_or(&[][..], |neighbour| neighbour.ending);
            replacement.extend(new[change.new_range()].iter().map(|line| (line.as_bytes(), ending)));
        }
    }
    replacement
}
