//! Shells, interpreters and database clients, which may be given their program in the command itself.
//!
//! Only shell is parsed. Other code is as `ordinary` as a script in a file would be, unless it plainly deletes,
//! starts a command or names a credential.

use super::{Arguments, Call};
use crate::Level;
use crate::access::Access;
use crate::findings::Concern;
use crate::places::UNKNOWN;
use crate::shell::{Flow, Reader};
use crate::wildcard::listed;

const SHELLS: &str = "sh bash zsh dash ksh ash fish csh tcsh";
/// They take a shell command after `-c`.
const SHELL_STARTERS: &str = "su runuser script nix-shell";
/// Names, the options that take code, and the others that take a value.
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy", "-c", "-m -W -X"),
    ("node nodejs tsx ts-node", "-e -p --eval --print", "-r --require --import"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d -S -t"),
    ("lua luajit Rscript julia osascript", "-e", ""),
];
pub(super) const DATABASE_CLIENTS: &str =
    "psql mysql mariadb sqlite3 duckdb mongo mongosh redis-cli valkey-cli clickhouse-client";

const STARTS_COMMAND: &str = "system( popen( execSync( spawnSync( exec( execvp( shell_exec( subprocess.run( \
    subprocess.call( subprocess.Popen( check_call( check_output(";
const DELETES_TREE: &str = "rmtree( rmSync( rmdirSync( rm_rf( rm_r( remove_tree( removeSync(";
const CHANGES_FILE: &str = "os.remove( os.unlink( unlinkSync( writeFileSync( appendFileSync( File.write( File.delete(";
/// Loops that do nothing but fork, without their spaces and punctuation.
const FORK_LOOPS: &str = "forkwhilefork whileTrueosfork while1osfork while1fork forkwhile1 loopfork whiletruepcntlfork";
/// How much of a call's arguments is looked at.
const CALL_BYTES: usize = 1024;

impl Reader<'_> {
    pub(super) fn shell(&mut self, call: Call) -> Option<Flow> {
        if listed(SHELL_STARTERS, call.name) {
            self.apply_table(call);
            for script in Arguments::parse(call.arguments, "-c --command --run").values("-c --command --run") {
                self.subscript(script, &[], call.input);
            }
            return Some(Flow::Unknown);
        }
        if !listed(SHELLS, call.name) {
            return None;
        }
        let (options, operands) = Arguments::parse_leading(call.arguments, "-o -O --rcfile --init-file");
        if options.has("-i --rcfile --init-file") || !listed("sh bash dash", call.name) {
            self.findings.add(Level::Ordinary, "starts a shell");
        }
        match (operands, call.input) {
            _ if options.has("-n --version") => {}
            ([script, rest @ ..], _) if options.has("-c") => {
                return Some(self.subscript(script, rest.get(1..).unwrap_or_default(), call.input));
            }
            ([file, rest @ ..], _) if !options.has("-s") && file != "-" => {
                self.run_file(file);
                self.mentioned_paths(rest);
            }
            (_, Flow::Text(script)) => return Some(self.subscript(script, operands, &Flow::Nothing)),
            (_, Flow::Unknown) => self.findings.unreadable("it runs whatever another program prints"),
            (_, Flow::File | Flow::Nothing) => self.findings.add(Level::Ordinary, "starts a shell"),
        }
        Some(Flow::Unknown)
    }

    /// Reads `script` as a new shell would.
    pub(super) fn subscript(&mut self, script: &str, positional: &[String], input: &Flow) -> Flow {
        self.in_subshell(|reader| {
            reader.state.inherit(positional);
            reader.evaluate(script, input)
        })
    }

    pub(super) fn interpreter(&mut self, call: Call) -> Option<Flow> {
        if listed(DATABASE_CLIENTS, call.name) {
            self.database_client(call);
            return Some(Flow::Unknown);
        }
        let (_, inline, valued) = INTERPRETERS.iter().find(|(names, ..)| listed(names, call.name))?;
        if matches!(call.arguments, [only] if listed("--version -V", only) || (call.name == "node" && only == "-v")) {
            return Some(Flow::Unknown);
        }
        self.findings.add(Level::Ordinary, "runs a program");
        if let Some(module) = call.arguments.iter().take(3).position(|word| word == "-m") {
            return Some(self.in_subshell(|reader| reader.run(&call.arguments[module + 1..], call.input)));
        }
        let (options, operands) = Arguments::parse_leading(call.arguments, &format!("{inline} {valued}"));
        let code = options.values(inline);
        code.iter().for_each(|code| self.inline_code(code));
        match (operands, call.input) {
            _ if !code.is_empty() => {
                let edits = options.has("-i") && listed("perl ruby", call.name);
                operands.iter().for_each(|path| self.touch(if edits { Access::Write } else { Access::Read }, path));
            }
            ([file, rest @ ..], _) if file != "-" => {
                self.run_file(file);
                let name = file.rsplit('/').next().unwrap_or(file);
                self.apply_table(Call { name, arguments: rest, ..call });
                self.mentioned_paths(rest);
            }
            (_, Flow::Text(code)) => self.inline_code(code),
            (_, Flow::Unknown) => self.findings.unreadable("it runs whatever another program prints"),
            (_, Flow::File | Flow::Nothing) => {}
        }
        Some(Flow::Unknown)
    }

    pub(crate) fn inline_code(&mut self, code: &str) {
        if code.starts_with(UNKNOWN) {
            self.findings.unreadable("its code is known only when it runs");
        }
        for arguments in calls(code, STARTS_COMMAND).filter(|arguments| starts_with_literal(arguments)) {
            self.subscript(&literals(arguments).join(" "), &[], &Flow::Nothing);
        }
        for (functions, access) in [(DELETES_TREE, Access::DeleteTree), (CHANGES_FILE, Access::Write)] {
            for arguments in calls(code, functions) {
                match literals(arguments).first() {
                    Some(path) if starts_with_literal(arguments) || path.starts_with('~') => self.touch(access, path),
                    _ if access == Access::DeleteTree => self.touch(access, &UNKNOWN.to_string()),
                    _ => {}
                }
            }
        }
        for arguments in calls(code, "open( readFileSync( Path( expanduser( File.read(") {
            match literals(arguments)[..] {
                [path, mode, ..] if listed("w a wb ab w+ a+", mode) => self.touch(Access::Write, path),
                [path, ..] => self.touch(Access::Read, path),
                [] => {}
            }
        }
        let letters: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
        if FORK_LOOPS.split(' ').any(|pattern| letters.contains(pattern)) {
            self.findings.add(Level::Critical, "starts copies of itself without end: a fork bomb");
        }
        if ["b64decode", "urlopen"].iter().any(|source| calls(code, "exec( eval(").any(|call| call.contains(source))) {
            self.findings.unreadable("it runs code that is fetched or decoded on the way");
        }
    }

    fn database_client(&mut self, call: Call) {
        self.findings.add(Level::Ordinary, "talks to a database");
        if !listed("sqlite3 duckdb", call.name) {
            self.findings.concern(Concern::Network, "talks to a database");
        }
        self.mentioned_paths(call.arguments);
        call.arguments.iter().for_each(|argument| self.queries(argument));
        if let Flow::Text(queries) = call.input {
            self.queries(queries);
        }
    }

    pub(crate) fn queries(&mut self, text: &str) {
        let destroys = text.to_ascii_lowercase().split([';', '=']).any(|query| {
            let words: Vec<&str> = query.split_whitespace().collect();
            match words[..] {
                ["drop", "database" | "schema" | "table" | "user" | "role", ..] | ["truncate", _, ..] => true,
                ["delete", "from", ..] => !words.contains(&"where"),
                ["flushall" | "flushdb", ..] => true,
                _ => [".dropdatabase(", ".drop()", ".deletemany({})"].iter().any(|call| query.contains(call)),
            }
        });
        if destroys {
            self.findings.add(Level::High, "destroys data in a database");
        }
    }
}

/// The start of the arguments of each call of one of `functions`.
fn calls<'a>(code: &'a str, functions: &'a str) -> impl Iterator<Item = &'a str> {
    let starts_processes = code.contains("child_process");
    functions.split_ascii_whitespace().flat_map(move |function| {
        code.match_indices(function).filter_map(move |(start, _)| {
            let is_longer_name = code[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
            let is_regex = function == "exec(" && code[..start].ends_with('.') && !starts_processes;
            let rest = &code[start + function.len()..];
            let rest = &rest[..rest.floor_char_boundary(CALL_BYTES)];
            (!is_longer_name && !is_regex).then(|| rest.split([')', ']', '\n']).next().unwrap_or(rest))
        })
    })
}

fn starts_with_literal(arguments: &str) -> bool {
    arguments.trim_start_matches([' ', '[']).starts_with(['"', '\''])
}

fn literals(mut text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    while let Some(start) = text.find(['"', '\''])
        && let Some((literal, rest)) = text[start + 1..].split_once(&text[start..=start])
    {
        found.push(literal);
        text = rest;
    }
    found
}
