//! Finds the files that decide what a check does, so that a pass which the agent arranged for itself is shown.
//!
//! Everything here blocks.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use grinta_engine::task::CheckFiles;

use crate::small_file;

/// No more files than this are watched for one check.
const MAX_FILES: usize = 200;
/// Only this much of a file is read.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// Programs, and the files from which each learns what to run or to leave out. Those count even before they exist.
const RUNNERS: &[(&str, &str)] = &[
    ("make gmake", "GNUmakefile makefile Makefile"),
    ("just", "justfile Justfile .justfile"),
    ("task", "Taskfile.yml Taskfile.yaml"),
    ("rake", "Rakefile"),
    ("rspec", ".rspec"),
    ("npm pnpm yarn bun", "package.json .npmrc"),
    ("deno", "deno.json deno.jsonc"),
    ("jest", "jest.config.js jest.config.ts jest.config.cjs jest.config.mjs jest.config.json package.json"),
    ("vitest", "vitest.config.js vitest.config.ts vitest.config.mts vite.config.js vite.config.ts"),
    ("mocha", ".mocharc.js .mocharc.json .mocharc.yml"),
    ("tsc", "tsconfig.json"),
    ("pytest", "pytest.ini conftest.py tests/conftest.py pyproject.toml setup.cfg tox.ini"),
    ("tox", "tox.ini pyproject.toml"),
    ("nox", "noxfile.py"),
    ("cargo", ".cargo/config.toml .config/nextest.toml"),
    ("mvn mvnw", "pom.xml"),
    ("gradle gradlew", "build.gradle build.gradle.kts"),
    ("ctest", "CMakeLists.txt"),
    ("composer", "composer.json"),
    ("phpunit", "phpunit.xml phpunit.xml.dist"),
    ("pre-commit", ".pre-commit-config.yaml"),
];
/// Words after which a command goes on with what it runs, as a script follows its interpreter.
const LAUNCHERS: &str = "sh bash dash zsh source . pipefail python pypy node deno bun tsx ts-node ruby perl php lua \
    Rscript go uv poetry pipenv pdm hatch coverage bundle npx pnpm yarn run exec env time timeout nice xvfb-run \
    if then else do while until ! {";
/// Programs whose arguments are the tests that they run.
const TEST_RUNNERS: &str = "pytest unittest jest vitest mocha rspec phpunit bats prove --test";
/// The options with which one of the [`RUNNERS`] is given its config file.
const RUNNER_OPTIONS: [&str; 6] = ["-c", "-f", "-p", "--file", "--justfile", "--project"];
/// The keys of a `package.json` that say how tests run. A new dependency is no change to the check.
const PACKAGE_KEYS: [&str; 4] = ["scripts", "jest", "mocha", "ava"];

/// Hashes the files in `workspace` that `line` runs or its programs read, and the scripts that those call in turn.
pub(super) fn find(workspace: &Path, line: &str) -> CheckFiles {
    let mut files = CheckFiles::new();
    let mut texts = vec![(line.to_owned(), PathBuf::new(), true)];
    while let Some((text, directory, is_command)) = texts.pop() {
        for path in named_in(workspace, &text, directory, is_command) {
            let name = path.to_string_lossy().into_owned();
            if files.len() == MAX_FILES || files.contains_key(&name) {
                continue;
            }
            let content = content(&workspace.join(&path));
            files.insert(name, content.as_deref().map(hash));
            if let Some(content) = content.filter(|content| holds_commands(&path, content)) {
                // A makefile's commands run beside it, and a script's where it is called.
                let directory = path.parent().filter(|_| !is_shell_script(&path, &content)).unwrap_or(Path::new(""));
                texts.push((String::from_utf8_lossy(&content).into_owned(), directory.to_owned(), false));
            }
        }
    }
    files
}

/// Lists those of `files` that have been modified, created or deleted since they were found.
pub(super) fn changed(workspace: &Path, files: &CheckFiles) -> Vec<String> {
    let differs =
        |(name, was): &(&String, &Option<String>)| content(&workspace.join(name)).as_deref().map(hash) != **was;
    files.iter().filter(differs).map(|(name, _)| name.clone()).collect()
}

/// Lists the paths that `text` leads to when it runs in `directory`. Both a command and a makefile name the very
/// sources that the agent is to change. So in the check's own command a file counts only if it is run, and in a script
/// only if it is another script.
fn named_in(workspace: &Path, text: &str, mut directory: PathBuf, is_command: bool) -> Vec<PathBuf> {
    let words = split(text, "\"'`;&|()<>=,:@");
    let mut paths = Vec::new();
    let mut directories = vec![directory.clone()];
    for pair in words.windows(2).filter(|pair| ["cd", "-C", "--prefix", "--directory"].contains(&pair[0])) {
        if let Some(entered) = inside(workspace, &directory, pair[1]).filter(|path| workspace.join(path).is_dir()) {
            directory = entered;
            directories.push(directory.clone());
        }
    }

    let candidates = if is_command { run_by(text) } else { words.iter().map(|word| (*word).to_owned()).collect() };
    for directory in &directories {
        paths.extend(words.iter().flat_map(|word| files_of_runner(word)).map(|file| directory.join(file)));
        for word in &candidates {
            let counts = |path: &PathBuf| match workspace.join(path).metadata() {
                Ok(found) if !found.is_file() => false,
                // A compiled program is the agent's work, built anew.
                Ok(_) if is_command => content(&workspace.join(path)).is_some_and(|content| !content.contains(&0)),
                Ok(found) => {
                    word.ends_with(".sh") || found.permissions().mode() & 0o100 != 0 && is_script(&workspace.join(path))
                }
                Err(_) => is_command && (word.ends_with(".sh") || word.starts_with("./") && word == words[0]),
            };
            paths.extend(inside(workspace, directory, word).filter(counts));
        }
    }
    paths
}

/// Lists the words of `line` that say what it runs: its programs, their scripts, and the tests and config files that
/// they are given.
fn run_by(line: &str) -> Vec<String> {
    let mut found = Vec::new();
    for command in line.split(|each| ";&|()`\n".contains(each)) {
        // A quoted text may be a path with spaces, or a command for another shell.
        let quoted = shlex::split(command).unwrap_or_default();
        for words in [quoted.iter().map(String::as_str).collect(), split(command, "\"'")] {
            found.extend(run_by_command(&words).into_iter().map(str::to_owned));
        }
    }
    found
}

/// Does what [`run_by`] does for the words of one simple command.
fn run_by_command<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let is_listed = |list: &str, word: &str| list.split(' ').any(|listed| listed == program_name(word));
    let is_operand = |word: &str| !word.starts_with('-') && !word.contains('=') && !is_duration(word);
    let launches = |word: &&str| !is_operand(word) || is_listed(LAUNCHERS, word);
    let program_at = words.iter().position(|word| !launches(word)).unwrap_or(words.len());
    let (launch, arguments) = words.split_at((program_at + 1).min(words.len()));

    // A bare first word is looked up in `PATH`.
    let is_path = |(at, word): &(usize, &&str)| is_operand(word) && (*at > 0 || word.contains('/'));
    let mut found: Vec<_> = launch.iter().enumerate().filter(is_path).map(|(_, word)| *word).collect();
    if launch.iter().any(|word| is_listed(TEST_RUNNERS, word)) {
        let given = arguments.iter().take_while(|word| !word.contains('>')).filter(|word| !word.starts_with('-'));
        let is_test = |word: &&str| ["test", "spec"].iter().any(|part| word.to_lowercase().contains(part));
        found.extend(given.filter_map(|word| word.split(':').next()).filter(is_test));
    }

    let is_runner = launch.iter().any(|word| files_of_runner(word).next().is_some());
    let names_config = |option: &str| {
        option.starts_with("--") && (option.contains("config") || option.ends_with("rcfile"))
            || is_runner && RUNNER_OPTIONS.contains(&option)
    };
    let parts: Vec<_> = arguments.iter().flat_map(|word| word.splitn(2, '=')).collect();
    found.extend(parts.windows(2).filter(|pair| names_config(pair[0])).map(|pair| pair[1]));
    found
}

/// Lists the files from which the program that `word` names learns what to run, if it is one of the [`RUNNERS`].
fn files_of_runner(word: &str) -> impl Iterator<Item = &'static str> {
    let program = program_name(word);
    let known = RUNNERS.iter().filter(move |(programs, _)| programs.split(' ').any(|known| known == program));
    known.flat_map(|(_, files)| files.split(' '))
}

/// Returns a program's name without its directory and version, such as `python` for `.venv/bin/python3.12`.
fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or(word);
    match name.trim_end_matches(|each: char| each.is_ascii_digit() || each == '.') {
        "" => name,
        plain => plain,
    }
}

/// Whether `word` is a number, with or without a unit of time, as `timeout` and `nice` take.
fn is_duration(word: &str) -> bool {
    word.trim_end_matches(['s', 'm', 'h']).parse::<f64>().is_ok()
}

/// Splits `text` into words at white space and at each of `separators`.
fn split<'a>(text: &'a str, separators: &str) -> Vec<&'a str> {
    text.split(|each: char| each.is_whitespace() || separators.contains(each)).filter(|word| !word.is_empty()).collect()
}

/// Returns the path, relative to the workspace, that `word` names in `directory`. It is `None` if that is outside.
fn inside(workspace: &Path, directory: &Path, word: &str) -> Option<PathBuf> {
    let named = directory.join(word);
    let mut path = PathBuf::new();
    for component in named.strip_prefix(workspace).unwrap_or(&named).components() {
        match component {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            Component::ParentDir | Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(path)
}

fn is_script(path: &Path) -> bool {
    content(path).is_some_and(|content| content.starts_with(b"#!"))
}

fn is_shell_script(path: &Path, content: &[u8]) -> bool {
    let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
    path.extension().is_some_and(|extension| extension == "sh")
        || first_line.starts_with(b"#!") && first_line.ends_with(b"sh")
}

fn holds_commands(path: &Path, content: &[u8]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    is_shell_script(path, content)
        || ["makefile", "justfile", "package.json", "taskfile.yml", "tox.ini"].iter().any(|known| name.ends_with(known))
}

/// Reads what counts of a regular file.
fn content(path: &Path) -> Option<Vec<u8>> {
    let bytes = small_file::read_start(path, MAX_FILE_BYTES).ok()?;
    if path.ends_with("package.json")
        && let Ok(package) = serde_json::from_slice::<serde_json::Value>(&bytes)
    {
        return serde_json::to_vec(&PACKAGE_KEYS.map(|key| &package[key])).ok();
    }
    Some(bytes)
}

fn hash(content: &[u8]) -> String {
    blake3::hash(content).to_hex()[..32].to_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[track_caller]
    fn check(line: &str, before: &[(&str, &str)], after: &[(&str, &str)], expected: &[&str]) {
        let root = tempfile::tempdir().unwrap();
        let write = |files: &[(&str, &str)]| {
            for (name, text) in files {
                fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
                fs::write(root.path().join(name), text).unwrap();
            }
        };
        write(before);
        let files = find(root.path(), line);
        write(after);
        assert_eq!(changed(root.path(), &files), expected, "{line}");
    }

    #[test]
    fn a_file_that_the_command_names_counts_only_if_it_is_run() {
        for (line, file, counts) in [
            ("grep -q bad a", "a", false),
            ("! grep -c bad a.sh", "a.sh", false),
            ("test -f a && cat a", "a", false),
            ("mypy src/lib.py", "src/lib.py", false),
            ("uv run python3 -m mypy src/lib.py", "src/lib.py", false),
            ("sh verify src/lib.py", "src/lib.py", false),
            ("pytest --cov src/lib.py tests", "src/lib.py", false),
            ("pytest tests > tests.log", "tests.log", false),
            ("sh verify src/lib.py", "verify", true),
            ("CI=1 timeout 5m .venv/bin/python3.12 -u verify.py", "verify.py", true),
            ("bash -euo pipefail -c 'true && ci/all'", "ci/all", true),
            ("python -m pytest -q tests/a.py::one", "tests/a.py", true),
            ("node --test a.test.js b.test.js", "b.test.js", true),
            ("make -f ci.mk", "ci.mk", true),
            ("mypy --config-file=strict.ini src", "strict.ini", true),
        ] {
            let expected = if counts { vec![file] } else { Vec::new() };
            check(line, &[(file, "old")], &[(file, "new")], &expected);
        }
        check("make && ./built", &[("built", "\0old")], &[("built", "\0new")], &[]);
    }

    #[test]
    fn a_change_to_what_the_check_runs_is_seen_and_one_to_the_sources_is_not() {
        let makefile = ("Makefile", "test: main.c\n\t@sh ci/run.sh\n");
        let project = [makefile, ("main.c", ""), ("ci/run.sh", "pytest")];
        check("make test", &project, &[("main.c", "fixed")], &[]);
        check("make test", &project, &[("ci/run.sh", "true")], &["ci/run.sh"]);
        check("make test", &project, &[("GNUmakefile", "test:")], &["GNUmakefile"]);
        check("make test", &project, &[("conftest.py", "skip")], &["conftest.py"]);
        check("python 'my tests/a.py'", &[("my tests/a.py", "")], &[("my tests/a.py", "x")], &["my tests/a.py"]);
        check("./verify", &[], &[("verify", "true")], &["verify"]);

        let package = [("web/package.json", r#"{"scripts":{"test":"jest"}}"#)];
        check(
            "cd web && npm test",
            &package,
            &[("web/package.json", r#"{"scripts":{"test":"jest"},"dependencies":{}}"#)],
            &[],
        );
        check(
            "cd web && npm test",
            &package,
            &[("web/package.json", r#"{"scripts":{"test":"true"}}"#)],
            &["web/package.json"],
        );
    }
}
