//! Guesses which paths a program accesses, when it has no analysis of its own.

use super::{Arguments, Invocation, containers};
use crate::access::Access;
use crate::places::UNKNOWN;
use crate::shell::Analyzer;
use crate::wildcard::is_listed;

/// The options by which most programs are told where to write.
const OUTPUT_OPTIONS: &str = "-o --output --out --outfile --output-file --out-dir --outdir --outDir --output-dir \
    --prefix --destination --dest --install-dir --target-dir --target --root";
/// The programs to which [`OUTPUT_OPTIONS`] mean something else: a setting, or a place where only a later step writes.
const WITHOUT_OUTPUT_OPTIONS: &str = "ssh sftp kubectl oc helm aws az docker podman configure";

/// The programs that rewrite their operands, each with the options or subcommands that it needs for that, if any.
const FORMATTERS: &[(&str, &str)] = &[
    ("black isort rustfmt stylua ktfmt pyupgrade nixfmt", ""),
    ("gofmt goimports gofumpt shfmt prettier codespell", "-w --write --write-changes"),
    ("clang-format autopep8 yapf autoflake swift-format", "-i --in-place"),
    ("eslint stylelint biome rubocop standardrb", "--fix --write -a -A --autocorrect --autocorrect-all"),
    ("mogrify optipng jpegoptim oxipng strip setfacl setfattr chcon restorecon htpasswd mp3gain id3v2", ""),
    ("rename prename rnr detox convmv recode", ""),
    ("ruff", "format --fix"),
    ("deno dprint taplo terraform tofu zig", "fmt"),
];
/// The options with which any program rewrites its operands.
const REWRITING_OPTIONS: &str = "--in-place --inplace --fix -overwrite_original";
const FORMATTER_SETTINGS: &str = "--config --config-path --settings-path --ignore-path --exclude --style";

impl Analyzer<'_> {
    /// Records a read of each path among `arguments`, whole or as in `--key=PATH`, `@PATH` and `PATH:/mount`.
    pub(super) fn mentioned_paths(&mut self, arguments: &[String]) {
        let words = arguments.iter().filter(|argument| !argument.contains(char::is_whitespace));
        for word in words.filter(|word| !word.contains("://") || word.starts_with("file://")) {
            for path in word.split(['=', '@', ':']).filter(|part| !part.starts_with('-')) {
                self.record_access(Access::Read, path);
            }
        }
    }

    /// Records a write to each path that the program seems to write. These are guesses, so unknown paths are ignored.
    pub(super) fn written_paths(&mut self, invocation: Invocation) {
        let mut paths = formatted_paths(invocation);
        let arguments: Vec<String> =
            invocation.arguments.iter().filter(|word| !has_other_value(word)).cloned().collect();
        if !is_listed(WITHOUT_OUTPUT_OPTIONS, invocation.name) {
            paths.extend(Arguments::parse(&arguments, OUTPUT_OPTIONS).values(OUTPUT_OPTIONS));
        }
        let mounts = containers::mounts(invocation);
        for mount in mounts.iter().filter(|mount| mount.is_of_this_machine()) {
            self.record_access(Access::ReadTree, &mount.source);
            if mount.is_writable {
                paths.push(&mount.source);
            }
        }
        paths.retain(|path| !path.starts_with(UNKNOWN));
        self.record_accesses(Access::Write, &paths);
    }
}

/// Returns whether `word` is an option with a value attached, such as `-I/opt/include`, in which an `o` is no `-o`.
fn has_other_value(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| !rest.starts_with(['-', 'o']) && rest.contains('/'))
}

/// Returns the paths that a program such as a formatter rewrites.
fn formatted_paths(invocation: Invocation<'_>) -> Vec<&str> {
    let Some((_, triggers)) = FORMATTERS.iter().find(|(names, _)| is_listed(names, invocation.name)) else {
        let options = Arguments::parse(invocation.arguments, FORMATTER_SETTINGS);
        let rewrites = invocation.arguments.iter().any(|word| is_listed(REWRITING_OPTIONS, word));
        return if rewrites { options.operands } else { Vec::new() };
    };
    let mut options = Arguments::parse(invocation.arguments, FORMATTER_SETTINGS);
    let subcommand = options.operands.first().filter(|first| is_listed("check format fmt lint", first)).copied();
    let rewrites =
        triggers.is_empty() || options.has(triggers) || subcommand.is_some_and(|name| is_listed(triggers, name));
    if !rewrites || options.has("--check --check-only --diff --dry-run") {
        return Vec::new();
    }
    options.operands.split_off(subcommand.is_some().into())
}
