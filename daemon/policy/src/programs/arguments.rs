//! Sorts arguments into options and operands, as `getopt_long` does.

use crate::wildcard::is_listed;

/// A command's arguments, sorted into options and operands. The methods take lists of options with spaces between them,
/// such as `"-r -R --recursive"`.
#[derive(Default)]
pub(super) struct Arguments<'a> {
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// Whether a long option takes the next word as its value even when it is abbreviated.
    allows_abbreviations: bool,
}

impl<'a> Arguments<'a> {
    /// Parses options and operands in any order. `valued` lists the options that take a value.
    pub fn parse(words: &'a [String], valued: &str) -> Self {
        Self::default().take_all(words, valued)
    }

    /// Does what [`Self::parse`] does, and takes `--out FILE` for `--output FILE`. That is wrong for a program such as
    /// `curl`, whose `--head` is not its `--header`.
    pub fn parse_abbreviated(words: &'a [String], valued: &str) -> Self {
        Self { allows_abbreviations: true, ..Self::default() }.take_all(words, valued)
    }

    /// Parses the options before the first operand. Returns them, and the words from that operand on.
    pub fn parse_leading(words: &'a [String], valued: &str) -> (Self, &'a [String]) {
        let mut parsed = Self::default();
        let (rest, _) = parsed.take_options(words, valued);
        (parsed, rest)
    }

    fn take_all(mut self, mut words: &'a [String], valued: &str) -> Self {
        loop {
            let (rest, is_last) = self.take_options(words, valued);
            let (operands, rest) = rest.split_at(if is_last { rest.len() } else { 1 });
            self.operands.extend(operands.iter().map(String::as_str));
            if is_last {
                return self;
            }
            words = rest;
        }
    }

    /// Parses options up to the next operand. Returns the words that remain, and whether no more options can be among
    /// them.
    fn take_options(&mut self, words: &'a [String], valued: &str) -> (&'a [String], bool) {
        let is_among = if self.allows_abbreviations { has_spelling_in } else { is_listed };
        let takes_value = |option: &str| is_among(valued, option);
        let mut rest = words.iter();
        loop {
            let remaining = rest.as_slice();
            let Some(word) = rest.next() else { return (remaining, true) };
            match word.split_once('=') {
                _ if word == "--" => return (rest.as_slice(), true),
                _ if word == "-" || !word.starts_with('-') => return (remaining, false),
                Some((name, value)) if word.starts_with("--") => self.options.push((name.to_owned(), Some(value))),
                _ if takes_value(word) => self.options.push((word.clone(), rest.next().map(String::as_str))),
                _ if word.starts_with("--") => self.options.push((word.clone(), None)),
                _ => {
                    for (index, letter) in word.char_indices().skip(1) {
                        let option = format!("-{letter}");
                        if takes_value(&option) {
                            let attached = Some(&word[index + letter.len_utf8()..]).filter(|value| !value.is_empty());
                            self.options.push((option, attached.or_else(|| rest.next().map(String::as_str))));
                            break;
                        }
                        self.options.push((option, None));
                    }
                }
            }
        }
    }

    /// Returns whether any option in `list` was given.
    pub fn has(&self, list: &str) -> bool {
        self.options.iter().any(|(option, _)| has_spelling_in(list, option))
    }

    /// Returns the values given to the options in `list`, in order.
    pub fn values(&self, list: &str) -> Vec<&'a str> {
        self.options
            .iter()
            .filter(|(option, _)| has_spelling_in(list, option))
            .filter_map(|(_, value)| *value)
            .collect()
    }
}

/// Returns whether `typed` is `option` or, for a long option, an abbreviation of it.
pub(crate) fn is_spelled_as(option: &str, typed: &str) -> bool {
    option == typed || (typed.len() > 2 && typed.starts_with("--") && option.starts_with(typed))
}

fn has_spelling_in(list: &str, typed: &str) -> bool {
    list.split_ascii_whitespace().any(|option| is_spelled_as(option, typed))
}
