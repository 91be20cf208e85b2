//! Control flow: which statements run, with what input, and what each leaves behind for the next.

use super::syntax::Syntax;
use super::words::FIELD_BREAK;
use super::{Flow, Function, Reader};
use crate::Level;
use crate::findings::Concern;
use crate::places::{Location, UNKNOWN};

impl Reader<'_> {
    /// The grammar hangs the `redirects` of a last command on the whole list or pipeline, so they are passed down.
    pub(super) fn statement(&mut self, node: Syntax, input: &Flow, redirects: &[Syntax]) -> Flow {
        self.deeper(Flow::Unknown, |reader| match node.kind() {
            "redirected_statement" => reader.redirected(node, input, redirects),
            "command" => reader.command(node, input, redirects),
            "list" => reader.list(node, input, redirects),
            "pipeline" => reader.pipeline(&node.named_children(), input, redirects),
            "negated_command" => {
                node.named_children().first().map_or(Flow::Unknown, |inner| reader.statement(*inner, input, redirects))
            }
            _ => {
                let redirection = reader.redirections(redirects, input);
                let output = reader.compound(node, &redirection.input);
                reader.after_heredoc(&redirection, output)
            }
        })
    }

    fn compound(&mut self, node: Syntax, input: &Flow) -> Flow {
        match node.kind() {
            "subshell" => return self.in_subshell(|reader| reader.sequence(node, input)),
            "if_statement" | "elif_clause" | "else_clause" | "case_item" => {
                self.perhaps(|reader| reader.sequence(node, input));
            }
            "while_statement" | "c_style_for_statement" => self.repeatedly(|reader| reader.sequence(node, input)),
            "for_statement" => self.for_each(node, input),
            "function_definition" => self.define(node),
            "variable_assignment" => self.assignment(node, false),
            "declaration_command" | "unset_command" => self.declaration(node),
            "file_redirect" | "heredoc_redirect" | "herestring_redirect" => drop(self.redirections(&[node], input)),
            _ if node.is_word() => drop(self.expand(node)),
            _ => return self.sequence(node, input),
        }
        Flow::Unknown
    }

    pub(super) fn sequence(&mut self, node: Syntax, input: &Flow) -> Flow {
        let children = node.children();
        let mut outputs = Vec::new();
        for (index, child) in children.iter().enumerate().filter(|(_, child)| child.is_named()) {
            let is_job = node.kind() != "binary_expression" && children.get(index + 1).is_some_and(|n| n.kind() == "&");
            if is_job {
                self.findings.concern(Concern::Background, "leaves a job in the background");
                self.findings.add(Level::Ordinary, "leaves a job in the background");
                outputs.push(self.forked(|reader| reader.statement(*child, input, &[])));
            } else {
                outputs.push(self.statement(*child, input, &[]));
                let is_cd = child.field("name").is_some_and(|name| ["cd", "pushd"].contains(&name.text()));
                let is_condition = ["if_statement", "elif_clause", "while_statement"].contains(&node.kind());
                if is_cd && !is_condition {
                    self.state.stranded = self.state.previous.clone();
                }
            }
        }
        outputs.into_iter().reduce(concatenate).unwrap_or(Flow::Nothing)
    }

    fn redirected(&mut self, node: Syntax, input: &Flow, outer: &[Syntax]) -> Flow {
        let mut redirects = node.named_children();
        let body = node.field("body").map(|_| redirects.remove(0));
        redirects.extend(outer);
        match body {
            Some(body) => self.statement(body, input, &redirects),
            None => self.command_with(&[], &[], input, &redirects),
        }
    }

    fn list(&mut self, node: Syntax, input: &Flow, redirects: &[Syntax]) -> Flow {
        let [left, operator, right] = node.children()[..] else { return self.sequence(node, input) };
        let first = self.statement(left, input, &[]);
        if operator.kind() == "&&" {
            return concatenate(first, self.statement(right, input, redirects));
        }
        self.perhaps(|reader| reader.statement(right, input, redirects));
        Flow::Unknown
    }

    pub(super) fn pipeline(&mut self, stages: &[Syntax], input: &Flow, redirects: &[Syntax]) -> Flow {
        let mut flow = input.clone();
        for (index, stage) in stages.iter().enumerate() {
            let redirects = if index + 1 == stages.len() { redirects } else { &[] };
            // In `cd x && a >f | b` the grammar makes the whole list the first stage, but its `cd` lasts.
            if stage.field("body").is_some_and(|body| body.kind() == "list") {
                flow = self.statement(*stage, &flow, redirects);
            } else {
                flow = self.forked(|reader| reader.statement(*stage, &flow, redirects));
            }
        }
        flow
    }

    fn forked(&mut self, read: impl FnOnce(&mut Self) -> Flow) -> Flow {
        self.forks += 1;
        let output = self.in_subshell(read);
        self.forks -= 1;
        output
    }

    pub(super) fn perhaps(&mut self, read: impl FnOnce(&mut Self) -> Flow) {
        let skipped = self.snapshot();
        read(self);
        self.state.merge(skipped);
    }

    /// A second round sees what the first changed. A directory that still moves then could end up anywhere.
    fn repeatedly(&mut self, read: impl Fn(&mut Self) -> Flow) {
        let before = self.snapshot();
        self.perhaps(&read);
        if self.state != before {
            let directories = self.state.directories.clone();
            self.perhaps(&read);
            if self.state.directories != directories {
                self.state.directories.push(Location::unknown());
            }
        }
    }

    fn for_each(&mut self, node: Syntax, input: &Flow) {
        let (Some(variable), Some(body)) = (node.field("variable"), node.field("body")) else { return };
        let mut values = self.expand_all(&node.fields("value"));
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        for value in values {
            self.assign(variable.text(), &value, false);
            self.statement(body, input, &[]);
        }
    }

    fn define(&mut self, node: Syntax) {
        let (Some(name), Some(body)) = (node.field("name"), node.field("body")) else { return };
        let body = node.source_at(body.range().start..node.range().end).to_owned();
        self.findings.add(Level::Ordinary, "defines a function");
        let replaced = self.functions.insert(name.text().to_owned(), Function { body, was_called: false });
        if let Some(Function { body, was_called: false }) = replaced {
            self.in_subshell(|reader| reader.script(&body, &Flow::Unknown));
        }
    }

    fn assignment(&mut self, node: Syntax, export: bool) {
        let Some(name) = node.field("name") else { return };
        let mut value = match node.field("value") {
            Some(array) if array.kind() == "array" => {
                self.expand_all(&array.named_children()).join(&FIELD_BREAK.to_string())
            }
            Some(value) => self.expand_unsplit(value),
            None => String::new(),
        };
        if let Some(array) = name.field("name") {
            self.sequence(name, &Flow::Nothing);
            return self.assign(array.text(), &UNKNOWN.to_string(), export);
        }
        if node.children().iter().any(|child| child.kind() == "+=") {
            let is_array = node.field("value").is_some_and(|value| value.kind() == "array");
            value = self.state.get(name.text()) + &FIELD_BREAK.to_string().repeat(is_array.into()) + &value;
        }
        self.assign(name.text(), &value, export);
    }

    fn declaration(&mut self, node: Syntax) {
        let export = node.text().starts_with("export");
        for child in node.named_children() {
            if child.kind() == "variable_assignment" {
                self.assignment(child, export);
                continue;
            }
            for word in self.expand(child) {
                match word.split_once('=') {
                    Some((name, value)) => self.assign(name, value, export),
                    None if node.kind() == "unset_command" => self.assign(&word, "", false),
                    None if word.starts_with(['-', UNKNOWN]) => {
                        self.findings.add(Level::Ordinary, "changes how variables behave");
                    }
                    None => self.state.export(&word),
                }
            }
        }
    }

    fn command(&mut self, node: Syntax, input: &Flow, outer: &[Syntax]) -> Flow {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        for child in node.children() {
            match child.kind() {
                "variable_assignment" => assignments.push(child),
                "file_redirect" | "herestring_redirect" => redirects.push(child),
                "subshell" => drop(self.statement(child, input, &[])),
                _ => words.push(child),
            }
        }
        redirects.extend(outer);
        self.command_with(&assignments, &words, input, &redirects)
    }

    fn command_with(&mut self, assignments: &[Syntax], words: &[Syntax], input: &Flow, redirects: &[Syntax]) -> Flow {
        let mut arguments = self.expand_all(words);
        let mut redirection = self.redirections(redirects, input);
        arguments.append(&mut redirection.arguments);
        let names = assignments.iter().filter_map(|assignment| assignment.field("name"));
        let outer: Vec<_> = names.map(|name| (name.text(), self.state.get(name.text()))).collect();
        for assignment in assignments {
            self.assignment(*assignment, true);
        }
        let output = self.run(&arguments, &redirection.input);
        for (name, value) in outer {
            self.state.set(name, &value);
        }
        self.after_heredoc(&redirection, output)
    }
}

fn concatenate(first: Flow, second: Flow) -> Flow {
    match (first, second) {
        (Flow::Nothing, flow) | (flow, Flow::Nothing) => flow,
        (Flow::Text(first), Flow::Text(second)) => Flow::Text(first + "\n" + &second),
        _ => Flow::Unknown,
    }
}
