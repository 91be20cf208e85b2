//! Reads the patch format that OpenAI's models are trained to write.
//!
//! No line of a patch is passed over: one that has no meaning where it stands makes the whole patch invalid.

use std::iter::Peekable;

use super::FileError;
use super::text::cut;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

/// A patch of more files is refused, since each is held open until all are changed.
const MAX_FILES: usize = 100;
/// An error quotes this much of a line.
const QUOTED_BYTES: usize = 100;

/// What a patch does to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePatch {
    /// The file's path as the model wrote it.
    pub path: String,
    /// What is done to the file.
    pub operation: PatchOperation,
}

/// The three things that a patch can do to a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PatchOperation {
    /// The file is given this whole content.
    Add(String),
    /// The file is deleted.
    Delete,
    /// Parts of the file are changed, and it may be moved.
    Update {
        /// The changes, from the top of the file down.
        hunks: Vec<Hunk>,
        /// The file's new path as the model wrote it, if it is to be moved.
        move_to: Option<String>,
    },
}

/// One change to a file, which is found by the lines around it. There are no line numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    /// Lines to seek in turn before the change, such as those that open its class and its function.
    pub landmarks: Vec<String>,
    /// The lines as they are, context included. Each ends in a line feed.
    pub old: String,
    /// The lines as they are to be, context included. Each ends in a line feed.
    pub new: String,
    /// Whether the change is at the end of the file.
    pub is_at_end: bool,
}

/// Reads a patch. A file that is deleted and then added again counts as added.
pub fn parse_patch(patch: &str) -> Result<Vec<FilePatch>, FileError> {
    let Some(body) = patch.trim().strip_prefix(BEGIN) else {
        return Err(FileError::BadPatch(format!("its first line must be `{BEGIN}`")));
    };
    let Some(body) = body.strip_suffix(END) else {
        return Err(FileError::BadPatch(format!("its last line must be `{END}`")));
    };

    let mut lines = body.trim_end_matches([' ', '\t']).lines().peekable();
    let mut files: Vec<FilePatch> = Vec::new();
    while let Some(header) = lines.find(|line| !line.trim().is_empty()) {
        add_section(&mut files, parse_section(header, &mut lines)?);
        if files.len() > MAX_FILES {
            return Err(FileError::BadPatch(format!("it changes more than {MAX_FILES} files; split it")));
        }
    }
    if files.is_empty() {
        return Err(FileError::BadPatch("it names no file".into()));
    }
    Ok(files)
}

/// Adds a section to the list, or joins it to an earlier one for the same file where the two have one meaning.
fn add_section(files: &mut Vec<FilePatch>, section: FilePatch) {
    use PatchOperation::{Add, Delete, Update};
    let earlier = files.iter_mut().find(|earlier| earlier.path == section.path).map(|earlier| &mut earlier.operation);
    match (earlier, section.operation) {
        (Some(earlier @ Delete), added @ Add(_)) => *earlier = added,
        (Some(Update { hunks, move_to: None }), Update { hunks: more, move_to: None }) => hunks.extend(more),
        (_, operation) => files.push(FilePatch { path: section.path, operation }),
    }
}

fn parse_section<'a>(
    header: &str,
    lines: &mut Peekable<impl Iterator<Item = &'a str>>,
) -> Result<FilePatch, FileError> {
    let mut body = Vec::new();
    while let Some(line) = lines.next_if(|line| ![ADD, DELETE, UPDATE].iter().any(|start| line.starts_with(start))) {
        body.push(line);
    }
    // An empty line before the next header only sets the sections apart.
    while body.last().is_some_and(|line| line.is_empty()) {
        body.pop();
    }

    let path_after = |start| header.trim_start().strip_prefix(start).map(|path| path.trim().to_owned());
    if let Some(path) = path_after(ADD) {
        Ok(FilePatch { path, operation: parse_addition(&body)? })
    } else if let Some(path) = path_after(UPDATE) {
        Ok(FilePatch { path, operation: parse_update(header, &body)? })
    } else if let Some(path) = path_after(DELETE) {
        match body.first() {
            Some(line) => Err(unexpected(line, "a deleted file has no lines")),
            None => Ok(FilePatch { path, operation: PatchOperation::Delete }),
        }
    } else {
        Err(unexpected(header, &format!("a file opens with `{ADD} PATH`, `{UPDATE} PATH` or `{DELETE} PATH`")))
    }
}

fn parse_addition(body: &[&str]) -> Result<PatchOperation, FileError> {
    let mut content = String::new();
    for line in body.strip_suffix(&[END_OF_FILE]).unwrap_or(body) {
        match line.strip_prefix('+') {
            Some(text) => content += text,
            None if line.is_empty() => {}
            None => return Err(unexpected(line, "each line of a new file starts with `+`")),
        }
        content.push('\n');
    }
    Ok(PatchOperation::Add(content))
}

fn parse_update(header: &str, body: &[&str]) -> Result<PatchOperation, FileError> {
    let move_to = body.first().and_then(|line| line.strip_prefix(MOVE)).map(|path| path.trim().to_owned());
    let body = if move_to.is_some() { &body[1..] } else { body };

    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    for line in body.iter().skip_while(|line| line.is_empty()) {
        if let Some(landmark) = line.strip_prefix("@@") {
            if hunk.has_lines() {
                hunks.push(std::mem::take(&mut hunk));
            }
            hunk.landmarks.extend(parse_landmark(landmark));
        } else if line.trim_end() == END_OF_FILE {
            hunk.is_at_end = true;
        } else {
            hunk.add_line(line)?;
        }
    }
    if hunk.has_lines() {
        hunks.push(hunk);
    }

    if move_to.is_none() && hunks.iter().all(|hunk| hunk.old == hunk.new) {
        return Err(unexpected(header, "it is followed by no change; mark lines with `-` and `+`"));
    }
    Ok(PatchOperation::Update { hunks, move_to })
}

/// Reads what follows `@@`. The line numbers of a unified diff are no landmark, but the text after them is.
fn parse_landmark(text: &str) -> Option<String> {
    let is_numbers = |range: &str| range.chars().all(|c| c.is_ascii_digit() || " ,+-".contains(c));
    let text = match text.split_once("@@") {
        Some((range, rest)) if is_numbers(range) => rest,
        _ => text.trim_end().trim_end_matches("@@"),
    };
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

impl Hunk {
    fn has_lines(&self) -> bool {
        !self.old.is_empty() || !self.new.is_empty()
    }

    fn add_line(&mut self, line: &str) -> Result<(), FileError> {
        // Models often leave out the space before an empty line of context.
        let sign = line.chars().next().unwrap_or(' ');
        if !matches!(sign, ' ' | '-' | '+') {
            return Err(unexpected(line, "each line of a hunk starts with a space, `-` or `+`"));
        }
        let text = line.get(1..).unwrap_or_default();
        if sign != '+' {
            self.old.extend([text, "\n"]);
        }
        if sign != '-' {
            self.new.extend([text, "\n"]);
        }
        Ok(())
    }
}

fn unexpected(line: &str, rule: &str) -> FileError {
    FileError::BadPatch(format!("at {:?}, {rule}", cut(line, QUOTED_BYTES)))
}
