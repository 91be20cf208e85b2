//! Explains an edit that matched nothing, by showing the text that comes closest.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::text::{cut, numbered};

/// Only this many lines of the search text are compared and shown.
const MAX_LINES: usize = 40;
/// Lines are compared and quoted up to this length.
const MAX_QUOTED_BYTES: usize = 300;
/// With no line in common, only this much of the file is searched for a similar one.
const MAX_SIMILARITY_LINES: usize = 20_000;
/// The share of letter pairs that two lines must have in common to be called similar.
const MIN_SIMILARITY: f64 = 0.5;

/// Tells a model which lines of `file` come closest to `old_text`, and how the first of them differs.
/// `label` is what the model knows `old_text` as.
pub(super) fn advice(file: &str, old_text: &str, label: &str) -> String {
    let file: Vec<&str> = file.lines().collect();
    let wanted: Vec<&str> = old_text.lines().take(MAX_LINES).collect();
    let Some(start) = most_lines_in_common(&file, &wanted).or_else(|| most_similar(&file, &wanted)) else {
        return "Nothing in the file is close to it; read the file again.".to_owned();
    };
    let found = &file[start..file.len().min(start + wanted.len())];

    let mut advice = "The nearest text is:\n".to_owned();
    advice.extend((start + 1..).zip(found).map(|(number, line)| numbered(number, line)));
    // The search text may begin and end in the middle of a line.
    let agrees = |index: usize| match (index == 0, index + 1 == wanted.len()) {
        (true, true) => found[index].contains(wanted[index]),
        (true, false) => found[index].ends_with(wanted[index]),
        (false, true) => found[index].starts_with(wanted[index]),
        (false, false) => found[index] == wanted[index],
    };
    if let Some(index) = (0..found.len()).find(|&index| !agrees(index)) {
        let has = found[index];
        let asked = wanted[index];
        let how = if squash(has) == squash(asked) { " only in whitespace" } else { "" };
        advice += &format!(
            "Line {} differs{how}:\n  file:     {:?}\n  {label}: {:?}\n",
            start + index + 1,
            cut(has, MAX_QUOTED_BYTES),
            cut(asked, MAX_QUOTED_BYTES),
        );
    }
    advice + "Copy the text exactly, without the line numbers."
}

/// Removes all whitespace from a line.
fn squash(line: &str) -> String {
    line.split_whitespace().collect()
}

/// Finds the line of `file` at which `wanted` would start for the most text to agree, whitespace aside.
fn most_lines_in_common(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let mut places: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, line) in wanted.iter().enumerate() {
        places.entry(squash(line)).or_default().push(index);
    }
    let mut scores = vec![0; file.len()];
    for (number, line) in file.iter().enumerate() {
        let line = squash(line);
        for index in places.get(&line).into_iter().flatten() {
            scores[number.saturating_sub(*index)] += line.len();
        }
    }
    let (start, score) = scores.into_iter().enumerate().min_by_key(|&(_, score)| Reverse(score))?;
    // A shared closing brace says nothing.
    let total: usize = wanted.iter().map(|line| squash(line).len()).sum();
    (score * 4 > total).then_some(start)
}

/// Finds the line of `file` at which `wanted` would start for its longest line to meet the line most like it.
fn most_similar(file: &[&str], wanted: &[&str]) -> Option<usize> {
    let (index, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest = cut(longest, MAX_QUOTED_BYTES);
    let likeness = |line: &&str| strsim::sorensen_dice(&cut(line, MAX_QUOTED_BYTES), &longest);
    let scores = file.iter().take(MAX_SIMILARITY_LINES).map(likeness).enumerate();
    let (number, score) = scores.min_by(|a, b| b.1.total_cmp(&a.1))?;
    (score >= MIN_SIMILARITY).then(|| number.saturating_sub(index))
}
