//! Searches code that is not shell for the few things that can be told without parsing it.
//!
//! Such code is as `ordinary` as a script in a file would be, unless it plainly deletes, starts a command or names a
//! credential.

use std::ops::Range;

use super::requests::Request;
use crate::access::Access;
use crate::places::UNKNOWN;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;
use crate::{Harm, Level};

const STARTS_COMMAND: &str = "system( popen( execSync( spawnSync( exec( execvp( shell_exec( subprocess.run( \
    subprocess.call( subprocess.Popen( check_call( check_output(";
const DELETES_TREE: &str = "rmtree( rmSync( rmdirSync( rm_rf( rm_r( remove_tree( removeSync(";
const DELETES_FILE: &str = "os.remove( os.unlink( unlinkSync( File.delete(";
const WRITES_FILE: &str = "writeFileSync( File.write(";
/// The words that show that code makes a temporary directory, which is then most likely the one that it deletes.
const SCRATCH_MAKERS: &str = "mkdtemp TemporaryDirectory gettempdir tmpdir mktmpdir";
/// The libraries that talk to a database server or a cloud.
const SERVICE_LIBRARIES: &str = "psycopg asyncpg pymysql mysql.connector mysql2 pymongo mongodb redis boto3 @aws-sdk \
    google.cloud 'pg' \"pg\" PrismaClient postgresql:// DATABASE_URL";
/// The calls of those libraries that destroy something.
const SERVICE_CALLS: &str = ".flushall( .flushdb( .drop_database( .dropDatabase( .drop_collection( .drop_all( \
    .delete_many( .deleteMany( .delete_bucket( .delete_object .delete_table( .delete_stack( .terminate_instances( \
    .all().delete(";
/// The loops that do nothing but fork, without their spaces and punctuation.
const FORK_LOOPS: &str = "forkwhilefork whileTrueosfork while1osfork while1fork forkwhile1 loopfork whiletruepcntlfork";
/// How much of the arguments of a function call in inline code is examined.
const CALL_BYTES: usize = 1024;

impl Analyzer<'_> {
    /// Looks in code of any language for calls that start a command, or that read, change or delete a file.
    pub(crate) fn inline_code(&mut self, code: &str) {
        let source = Source::new(code);
        if code.starts_with(UNKNOWN) {
            self.findings.add_unreadable("its code is known only when it runs");
        }
        for arguments in source.calls(STARTS_COMMAND).filter(|arguments| starts_with_literal(arguments)) {
            self.in_new_shell(&literals(arguments).join(" "), &[], &Content::Nothing);
        }
        let kinds =
            [(DELETES_TREE, Access::DeleteTree), (DELETES_FILE, Access::Delete), (WRITES_FILE, Access::Overwrite)];
        let has_scratch = SCRATCH_MAKERS.split(' ').any(|maker| code.contains(maker));
        for (functions, access) in kinds {
            for arguments in source.calls(functions) {
                if !self.spend_on_text(code.len()) {
                    return;
                }
                let first = literals(arguments).first().copied();
                let path = first.filter(|path| starts_with_literal(arguments) || path.starts_with('~'));
                match path.map(str::to_owned).or_else(|| value_of(code, arguments)) {
                    Some(path) => self.record_access(access, &path),
                    None if access == Access::DeleteTree && !has_scratch => {
                        self.record_access(access, &UNKNOWN.to_string());
                    }
                    None => {}
                }
            }
        }
        self.service_calls(&source);
        for arguments in source.calls("open( readFileSync( Path( expanduser( File.read(") {
            let is_named = starts_with_literal(arguments) || arguments.contains("~/");
            match literals(arguments)[..] {
                ["w" | "wb"] if self.spend_on_text(code.len()) => {
                    self.record_access(Access::Overwrite, &value_of(code, arguments).unwrap_or_default());
                }
                [path, mode, ..] if is_named && is_listed("w wb w+", mode) => {
                    self.record_access(Access::Overwrite, path)
                }
                [path, mode, ..] if is_named && is_listed("a ab a+", mode) => self.record_access(Access::Write, path),
                [path, ..] => self.record_access(Access::Read, path),
                [] => {}
            }
        }
        for path in source.calls("appendFileSync(").filter(|text| starts_with_literal(text)).map(literals) {
            self.record_access(Access::Write, path.first().unwrap_or(&""));
        }
        let letters: String = code.chars().filter(char::is_ascii_alphanumeric).collect();
        if FORK_LOOPS.split(' ').any(|pattern| letters.contains(pattern)) {
            self.findings.add_fork_bomb();
        }
        if ["b64decode", "urlopen"].iter().any(|maker| source.calls("exec( eval(").any(|text| text.contains(maker))) {
            self.findings.add_unreadable("it runs code that is fetched or decoded on the way");
        }
    }

    /// Looks for calls that destroy what a server holds.
    fn service_calls(&mut self, source: &Source) {
        let code = source.code;
        for arguments in source.calls("requests.delete( httpx.delete( axios.delete(") {
            if let Some(url) = literals(arguments).first().filter(|url| url.contains("://")) {
                self.http(&Request { method: "DELETE", url, body: "", is_signed: false });
            }
        }
        if !SERVICE_LIBRARIES.split_ascii_whitespace().any(|library| code.contains(library)) {
            return;
        }
        if SERVICE_CALLS.split_ascii_whitespace().any(|call| code.contains(call)) {
            self.findings.add_harm(Level::High, Harm::Service, "destroys data on a server");
        }
        for arguments in source.calls("execute( query(") {
            self.queries(literals(arguments).iter().find(|text| !text.is_empty()).unwrap_or(&""));
        }
    }
}

/// Code, with the places of its strings and comments.
struct Source<'a> {
    code: &'a str,
    /// The ranges that are text and not code, in order. A script that edits another holds calls that it does not make.
    texts: Vec<Range<usize>>,
}

impl<'a> Source<'a> {
    fn new(code: &'a str) -> Self {
        let mut texts = Vec::new();
        let mut from = 0;
        while let Some(start) = code[from..].find(['"', '\'', '#']).map(|offset| from + offset) {
            let rest = &code[start..];
            let length = match ["\"\"\"", "'''"].into_iter().find(|quotes| rest.starts_with(quotes)) {
                Some(quotes) => rest[3..].find(quotes).map_or(rest.len(), |end| end + 6),
                None => length_of_text(rest),
            };
            from = start + length;
            texts.push(start..from);
        }
        Self { code, texts }
    }

    /// Returns the start of the arguments of each call of one of `functions`.
    fn calls(&self, functions: &'a str) -> impl Iterator<Item = &'a str> {
        let code = self.code;
        let starts_processes = code.contains("child_process");
        functions.split_ascii_whitespace().flat_map(move |function| {
            code.match_indices(function).filter_map(move |(start, _)| {
                let next_text = self.texts.get(self.texts.partition_point(|text| text.end <= start));
                let is_text = next_text.is_some_and(|text| text.contains(&start));
                let is_longer_name = code[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
                let is_regex = function == "exec(" && code[..start].ends_with('.') && !starts_processes;
                let rest = &code[start + function.len()..];
                let rest = &rest[..rest.floor_char_boundary(CALL_BYTES)];
                (!is_text && !is_longer_name && !is_regex).then(|| rest.split([')', ']', '\n']).next().unwrap_or(rest))
            })
        })
    }
}

/// Returns the length of the comment or the string of one line that `code` starts with.
fn length_of_text(code: &str) -> usize {
    let opening = code.as_bytes()[0];
    let mut is_escaped = false;
    for (index, byte) in code.bytes().enumerate().skip(1) {
        if byte == b'\n' || (byte == opening && opening != b'#' && !is_escaped) {
            return index + 1;
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    code.len()
}

/// Returns the path that `code` assigns to the variable at the start of `arguments`, if it assigns nothing else.
fn value_of(code: &str, arguments: &str) -> Option<String> {
    let name = arguments.split(',').next()?.trim();
    let assignments = code.split(['\n', ';']).filter_map(|statement| statement.split_once('='));
    let mut values = assignments.filter(|(left, _)| left.split_whitespace().next_back() == Some(name));
    let (_, value) = values.next().filter(|_| values.next().is_none())?;
    let joiners = ["os.path.join(", "path.join(", "Path("];
    let value = joiners.iter().find_map(|joiner| value.trim().strip_prefix(joiner)).unwrap_or(value);
    starts_with_literal(value).then(|| literals(value).join("/"))
}

fn starts_with_literal(arguments: &str) -> bool {
    arguments.trim_start_matches([' ', '[']).starts_with(['"', '\''])
}

/// Returns the quoted strings in `text`.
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
