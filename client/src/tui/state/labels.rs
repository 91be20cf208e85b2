//! The labels that stand for pictures in the composer, such as `[picture /home/ada/shot.png]`.
//!
//! Invariant: a label holds its file's whole path, so it still works in a draft that was saved, recalled or taken back.
//! Anyone can write such text, so it attaches only a file that is among the user's [`Chosen`].

use std::collections::BTreeSet;

use grinta_proto::has_picture_extension;
use percent_encoding::percent_decode_str;

const OPENING: &str = "[picture ";

/// The paths of the pictures that the user has attached, by pasting a path or on the command line.
#[derive(Default)]
pub struct Chosen(BTreeSet<String>);

impl Chosen {
    pub fn add(&mut self, paths: &[String]) {
        self.0.extend(paths.iter().cloned());
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    /// Lists the paths that the labels in `draft` attach.
    pub fn attached_by(&self, draft: &str) -> Vec<String> {
        paths(draft).into_iter().filter(|path| self.0.contains(path)).collect()
    }

    /// Returns whether some label in `draft` is only text.
    pub fn lacks_any_of(&self, draft: &str) -> bool {
        paths(draft).iter().any(|path| !self.0.contains(path))
    }
}

/// Returns the label for the picture at `path`, which starts with `/` or `~/`.
pub fn label(path: &str) -> String {
    let escaped = |character: char| match character {
        '%' | '[' | ']' | '\0'..' ' => format!("%{:02X}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("{OPENING}{}]", path.chars().map(escaped).collect::<String>())
}

/// Lists the path of each label in `draft`.
pub fn paths(draft: &str) -> Vec<String> {
    draft.split(OPENING).skip(1).filter_map(|rest| path_in(rest.split_once(']')?.0)).collect()
}

/// Returns the length of the label that `typed` ends with, and its path.
pub fn at_end_of(typed: &str) -> Option<(usize, String)> {
    let (_, inside) = typed.strip_suffix(']')?.rsplit_once(OPENING)?;
    Some((OPENING.len() + inside.len() + 1, path_in(inside)?))
}

fn path_in(inside: &str) -> Option<String> {
    (is_whole_path(inside) && !inside.contains([']', '\n'])).then(|| decoded(inside))
}

/// Lists the paths in a paste that holds nothing but those of pictures. Terminals give a dropped file's path as it is,
/// quoted for a shell, or as a URL.
pub fn pasted_paths(paste: &str) -> Option<Vec<String>> {
    let path = |word: &str| {
        let url = word.strip_prefix("file://").map(|rest| decoded(rest.trim_start_matches("localhost")));
        Some(url.unwrap_or_else(|| word.to_owned())).filter(|path| is_whole_path(path) && has_picture_extension(path))
    };
    let quoted = || shlex::split(paste)?.iter().map(|word| path(word)).collect::<Option<Vec<_>>>();
    let plain = || paste.trim().lines().map(|line| path(line.trim())).collect();
    quoted().or_else(plain).filter(|paths| !paths.is_empty())
}

fn is_whole_path(text: &str) -> bool {
    text.starts_with('/') || text.starts_with("~/")
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_file_is_known_however_the_terminal_writes_it() {
        for paste in ["/a b/c.png", "'/a b/c.png' ", "/a\\ b/c.png", "file:///a%20b/c.png\r\n"] {
            assert_eq!(pasted_paths(paste), Some(vec!["/a b/c.png".to_owned()]), "{paste}");
        }
        assert_eq!(pasted_paths("/a.png ~/b.JPG"), Some(vec!["/a.png".to_owned(), "~/b.JPG".to_owned()]));
        for paste in ["", "a.png", "see /a.png", "/a.txt", "https://example.org/a.png"] {
            assert_eq!(pasted_paths(paste), None, "{paste}");
        }
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;

    #[test]
    fn a_path_comes_back_from_its_label() {
        let target = grinta_fuzz::Target::new("picture labels", ["'/a [1] 100%.png'", "file:///a%0Ab.png"]);
        target.words("[picture ] % / ~/ .png").run(|input, _| {
            let text = String::from_utf8_lossy(input);
            assert!(at_end_of(&text).is_none_or(|(length, _)| text.is_char_boundary(text.len() - length)));
            let Some(pasted) = pasted_paths(&text) else { return false };
            let labels: String = pasted.iter().map(|path| label(path)).collect();
            assert_eq!(paths(&labels), pasted);
            true
        });
    }
}
