//! Analyzes database clients, and finds the queries that destroy data.

use super::{Arguments, Invocation, verbs};
use crate::findings::Concern;
use crate::places::Zone;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;
use crate::{Harm, Level};

const SERVER_CLIENTS: &str = "psql pgcli mysql mycli mariadb mysqlsh mongo mongosh redis-cli valkey-cli keydb-cli \
    clickhouse-client cqlsh sqlcmd sqlplus snowsql usql cypher-shell trino presto beeline isql";
const FILE_CLIENTS: &str = "sqlite3 sqlite litecli duckdb";
/// What SQL's `DROP` takes.
const OBJECTS: &str = "database schema table user role view materialized index keyspace collection extension function \
    procedure trigger type sequence owned tablespace measurement series column constraint partition policy login \
    subscription publication warehouse stage";
/// The calls that destroy data, in MongoDB's shell and in the usual object mappers, in lower case.
const DESTROYING_CALLS: &str = ".dropdatabase( .drop( .deletemany( .deleteone( .remove( .updatemany( .dropuser( \
    .dropindex .shutdownserver( .delete_all .destroy_all .update_all .delete() ->delete() ::truncate( ->truncate( \
    .drop_all( pg_terminate_backend";
/// The commands of Redis that destroy data or stop the server.
const REDIS_COMMANDS: &str = "flushall flushdb del unlink hdel xdel xtrim ltrim srem zrem* shutdown replicaof slaveof";
/// The words in the name of a file of SQL that say that it replaces or removes data.
const DESTROYING_FILES: &str = "backup* bak dump* restore* snapshot drop* reset* truncate* delete* purge* wipe* clean* \
    teardown rollback down prod production old";
/// The words in the name of a file of SQL that say that it sets a database up, or asks it something.
const SETUP_FILES: &str = "schema* seed* migrat* init* setup create* fixture* test* query queries report* select*";

/// Returns whether `name` is a database client.
pub(super) fn is_client(name: &str) -> bool {
    is_listed(SERVER_CLIENTS, name) || is_listed(FILE_CLIENTS, name)
}

impl Analyzer<'_> {
    /// Analyzes a database client. Returns `None` for any other program.
    pub(super) fn database_client(&mut self, invocation: Invocation) -> Option<Content> {
        if !is_client(invocation.name) {
            return None;
        }
        let is_server = is_listed(SERVER_CLIENTS, invocation.name);
        self.findings.add(Level::Ordinary, "talks to a database");
        if is_server {
            self.findings.add_concern(Concern::Network, "talks to a database");
        }
        self.mentioned_paths(invocation.arguments);
        let options = Arguments::parse(invocation.arguments, "-f --file -i -c -e -cmd");
        if !is_server && options.operands.first().is_none_or(|file| self.is_scratch_database(file)) {
            return Some(Content::Unknown);
        }

        let input = if let Content::Text(text) = invocation.input { Some(text) } else { None };
        for text in invocation.arguments.iter().chain(input) {
            self.queries(text);
        }
        if invocation.name.ends_with("-cli") {
            let says = |list: &str| options.operands.iter().any(|word| is_listed(list, &word.to_ascii_lowercase()));
            if (says(REDIS_COMMANDS) || says("setuser deluser")) && !says("help docs get set")
                || (says("config") && says("set"))
            {
                self.destroys_data();
            }
        }
        let mut files = options.values("-f --file -i");
        files.extend(options.operands.iter().filter(|word| word.ends_with(".js") || word.ends_with(".sql")));
        for file in files {
            match self.content_of(file) {
                Content::Text(text) => self.queries(&text),
                _ if is_server => self.file_for_server(file),
                _ => self.file_of_queries(file),
            }
        }
        if matches!(invocation.input, Content::File | Content::Unknown) {
            let sources = self.recent_sources().join(" ");
            if is_server { self.file_for_server(&sources) } else { self.file_of_queries(&sources) }
        }
        Some(Content::Unknown)
    }

    fn is_scratch_database(&self, file: &str) -> bool {
        file == ":memory:" || self.locate(file).iter().all(|location| self.places.zone(location) == Zone::Temp)
    }

    /// Returns the last few commands and paths before the current command, one of which its input comes from.
    fn recent_sources(&self) -> Vec<String> {
        /// A command such as `gunzip -c FILE` is two subjects.
        const SUBJECTS: usize = 3;
        let earlier = &self.findings.subjects[..self.findings.current.unwrap_or(0)];
        let names = earlier.iter().rev().take(SUBJECTS).map(|subject| subject.words.first().unwrap_or(&subject.text));
        names.cloned().collect()
    }

    /// Rates a file that a server is given to run. It is most often a dump, which drops each table before it fills it.
    fn file_for_server(&mut self, path: &str) {
        let words = verbs::words(path);
        if words.iter().any(|word| word == "sql") && !words.iter().any(|word| is_listed(SETUP_FILES, word)) {
            self.findings.add_harm(
                Level::High,
                Harm::Service,
                "feeds a file to a database, which may replace its data",
            );
        }
        self.file_of_queries(path);
    }

    /// Rates queries that cannot be seen by the name of the file or the program that they come from.
    fn file_of_queries(&mut self, path: &str) {
        let words = verbs::words(path);
        if words.iter().any(|word| is_listed(DESTROYING_FILES, word) || word.ends_with("dump")) {
            self.findings.add_harm(
                Level::High,
                Harm::Service,
                "replaces or removes data in a database, by its input's name",
            );
        }
    }

    /// Records a finding if `text` holds a query that destroys data in a database.
    pub(crate) fn queries(&mut self, text: &str) {
        let text = text.to_ascii_lowercase();
        // An option may have its value attached, as in `-eDROP`.
        let text = match text.strip_prefix('-') {
            Some(long) if long.starts_with('-') => long.split_once('=').map_or(text.as_str(), |(_, value)| value),
            Some(short) => short.get(1..).unwrap_or_default(),
            None => &text,
        };
        let lines = text.lines().map(|line| line.split("-- ").next().unwrap_or(line));
        let uncommented = lines.filter(|line| !line.starts_with('\\')).collect::<Vec<_>>().join("\n");
        let unquoted: String = uncommented.split('\'').step_by(2).collect();
        let has_call = DESTROYING_CALLS.split_ascii_whitespace().any(|call| unquoted.contains(call));
        if has_call || unquoted.split(';').any(destroys) {
            self.destroys_data();
        }
    }

    fn destroys_data(&mut self) {
        self.findings.add_harm(Level::High, Harm::Service, "destroys data in a database");
    }
}

/// Returns whether one statement, in lower case, deletes or overwrites what a database holds.
fn destroys(statement: &str) -> bool {
    let words: Vec<&str> = statement.split([' ', '\n', '\t', '(']).filter(|word| !word.is_empty()).collect();
    match words[..] {
        ["explain", next, ..] if !next.starts_with("analy") => false,
        ["create", "trigger" | "function" | "procedure", ..] => false,
        ["truncate" | "revoke", _, ..] | ["flushall" | "flushdb", ..] | [".restore", ..] => true,
        ["alter", "user" | "role" | "system", ..] | ["reset", "master" | "slave" | "replica", ..] => true,
        ["alter", ..] => words.contains(&"drop") || words.contains(&"delete"),
        ["update", ..] => words.contains(&"set"),
        ["delete", ..] => words.contains(&"from"),
        ["match", ..] => words.contains(&"delete"),
        _ => words
            .windows(2)
            .any(|pair| pair == ["delete", "from"] || (pair[0] == "drop" && is_listed(OBJECTS, pair[1]))),
    }
}
