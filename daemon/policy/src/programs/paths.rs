//! The paths that a program is seen to touch when it has no reader of its own.

use super::{Arguments, Call};
use crate::access::Access;
use crate::places::UNKNOWN;
use crate::shell::Reader;
use crate::wildcard::listed;

/// Options by which most programs are told where to write.
const OUTPUT_OPTIONS: &str = "-o --output --out --outfile --output-file --out-dir --outdir --outDir --output-dir \
    --prefix --target-dir --target --root";
/// To these, such an option means something else: a setting, or a place where only a later step writes.
const NO_OUTPUT_HERE: &str = "ssh sftp kubectl oc helm aws az docker podman configure";

/// Programs that rewrite their operands, and the options or subcommands that they need for that, if any.
const FORMATTERS: &[(&str, &str)] = &[
    ("black isort rustfmt stylua ktfmt pyupgrade nixfmt", ""),
    ("gofmt goimports gofumpt shfmt prettier codespell", "-w --write --write-changes"),
    ("clang-format autopep8 yapf autoflake swift-format", "-i --in-place"),
    ("eslint stylelint biome rubocop standardrb", "--fix --write -a -A --autocorrect --autocorrect-all"),
    ("ruff", "format --fix"),
    ("deno dprint taplo terraform tofu zig", "fmt"),
];
const FORMATTER_SETTINGS: &str = "--config --config-path --settings-path --ignore-path --exclude --style";

impl Reader<'_> {
    /// Any program may read a path that it is given, whole or as in `--key=PATH`, `@PATH` and `PATH:/mount`.
    pub(super) fn mentioned_paths(&mut self, arguments: &[String]) {
        let words = arguments.iter().filter(|argument| !argument.contains(char::is_whitespace));
        for word in words.filter(|word| !word.contains("://") || word.starts_with("file://")) {
            for path in word.split(['=', '@', ':']).filter(|part| !part.starts_with('-')) {
                self.touch(Access::Read, path);
            }
        }
    }

    /// A path that is not known is passed over here, since these are guesses about what an argument means.
    pub(super) fn written_paths(&mut self, call: Call) {
        let mut paths = formatted(call);
        if !listed(NO_OUTPUT_HERE, call.name) {
            paths.extend(Arguments::parse(call.arguments, OUTPUT_OPTIONS).values(OUTPUT_OPTIONS));
        }
        for (path, is_writable) in mounts(call) {
            self.touch(Access::ReadTree, path);
            paths.extend(is_writable.then_some(path));
        }
        paths.retain(|path| !path.starts_with(UNKNOWN));
        self.touch_all(Access::Write, &paths);
    }
}

fn formatted(call: Call<'_>) -> Vec<&str> {
    let Some((_, triggers)) = FORMATTERS.iter().find(|(names, _)| listed(names, call.name)) else { return Vec::new() };
    let mut options = Arguments::parse(call.arguments, FORMATTER_SETTINGS);
    let subcommand = options.operands.first().filter(|first| listed("check format fmt lint", first)).copied();
    let rewrites =
        triggers.is_empty() || options.has(triggers) || subcommand.is_some_and(|name| listed(triggers, name));
    if !rewrites || options.has("--check --check-only --diff --dry-run") {
        return Vec::new();
    }
    options.operands.split_off(subcommand.is_some().into())
}

/// The paths of this machine that a container is given, and whether it may write each.
fn mounts(call: Call<'_>) -> Vec<(&str, bool)> {
    if !listed("docker podman docker-compose", call.name) {
        return Vec::new();
    }
    let options = Arguments::parse(call.arguments, "-v --volume --mount");
    let volumes = options.values("-v --volume").into_iter().filter_map(|volume| {
        let (source, rest) = volume.split_once(':')?;
        Some((source, !rest.split([':', ',']).any(|flag| flag == "ro")))
    });
    let binds = options.values("--mount").into_iter().filter_map(|mount| {
        let source = mount.split(',').find_map(|field| field.strip_prefix("source=").or(field.strip_prefix("src=")))?;
        Some((source, !mount.split(',').any(|field| listed("ro readonly ro=true readonly=true", field))))
    });
    // Any other source is the name of a volume.
    volumes.chain(binds).filter(|(source, _)| source.starts_with(['/', '.', '~'])).collect()
}
