//! `find` and `fd`, which may delete what they find or run a command on it.

use super::{Arguments, Call};
use crate::Level;
use crate::access::Access;
use crate::shell::{ANY_DEPTH, Flow, Reader};
use crate::wildcard::listed;

impl Reader<'_> {
    pub(super) fn find(&mut self, call: Call) -> Option<Flow> {
        let found = match call.name {
            "find" => self.classic_find(call.arguments),
            "fd" | "fdfind" => self.fd(call.arguments),
            _ => return None,
        };
        if call.has_unknown_argument() {
            self.findings.add(Level::Ordinary, "has an argument that may be an action");
        }
        Some(found.map_or(Flow::Unknown, |names| Flow::Text(names.join("\n"))))
    }

    /// Returns the names that it prints, unless it prints something else.
    fn classic_find(&mut self, arguments: &[String]) -> Option<Vec<String>> {
        let arguments = &arguments[arguments.iter().take_while(|word| listed("-H -L -P", word)).count()..];
        let roots = arguments.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count();
        let (roots, expression) = arguments.split_at(roots);
        let roots: Vec<&str> = roots.iter().map(String::as_str).collect();
        // An action sees only what the tests before it let through.
        let (mut patterns, mut is_negated, mut prints_names) = (Vec::new(), false, true);
        let mut words = expression.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                "-name" | "-iname" | "-path" | "-ipath" | "-regex" | "-iregex" => {
                    patterns.extend(words.next().filter(|_| !is_negated));
                }
                "-empty" | "-xtype" if !is_negated => patterns.push("_"),
                "-prune" if words.clone().next() == Some("-o") => patterns.clear(),
                "-delete" => names(&roots, &patterns).iter().for_each(|name| self.touch(Access::DeleteTree, name)),
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let command: Vec<&str> = words.by_ref().take_while(|word| !matches!(*word, ";" | "+")).collect();
                    self.run_on_each(&command, &names(&roots, &patterns));
                    prints_names = false;
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => self.touch(Access::Write, words.next().unwrap_or("")),
                "-printf" | "-ls" => prints_names = false,
                _ => {}
            }
            is_negated = matches!(word, "!" | "-not");
        }
        prints_names.then(|| names(&roots, &patterns))
    }

    fn fd(&mut self, arguments: &[String]) -> Option<Vec<String>> {
        let action = arguments.iter().position(|word| listed("-x -X --exec*", word));
        let (search, command) = arguments.split_at(action.unwrap_or(arguments.len()));
        let options = Arguments::parse(search, "-e --extension -t --type -d --max-depth -E --exclude");
        let is_narrowed = options.has("-e --extension") || options.operands.first().is_some_and(|text| text.len() > 1);
        let found = names(options.operands.get(1..).unwrap_or_default(), if is_narrowed { &["_"] } else { &[] });
        if options.has("-x -X") {
            self.findings.unreadable("it runs a command on what it finds");
        }
        let Some((_, command)) = command.split_first() else { return Some(found) };
        let mut command: Vec<&str> = command.iter().map(String::as_str).collect();
        if !command.iter().any(|word| word.contains("{}")) {
            command.push("{}");
        }
        self.run_on_each(&command, &found);
        None
    }

    fn run_on_each(&mut self, command: &[&str], names: &[String]) {
        for words in self.fill_in(command, "{}", names) {
            self.in_subshell(|reader| reader.run(&words, &Flow::Nothing));
        }
    }
}

/// A path that stands for each kind of name that a search may find.
fn names(roots: &[&str], patterns: &[&str]) -> Vec<String> {
    /// More patterns than this are covered by the pattern for everything.
    const MAX_PATTERNS: usize = 32;
    let roots = if roots.is_empty() { &["."] } else { roots };
    let patterns = if patterns.is_empty() || patterns.len() > MAX_PATTERNS { &["*"] } else { patterns };
    let under = |root| patterns.iter().map(move |pattern| format!("{root}{ANY_DEPTH}{}", pattern.replace(".*", "_*")));
    roots.iter().flat_map(under).collect()
}
