//! Analyzes programs that run the command that they are given.

use super::{Arguments, Invocation, table};
use crate::Level;
use crate::access::Access;
use crate::findings::Concern;
use crate::places::UNKNOWN;
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;

/// A group of programs that take the command to run in the same way.
struct Wrapper {
    names: &'static str,
    /// The subcommands that take a command, for a program that does other things too.
    subcommands: &'static str,
    /// The options that take a value.
    valued: &'static str,
    /// How many operands come before the command.
    operands: usize,
    /// Whether it does nothing but run the command.
    is_transparent: bool,
}

/// Describes programs that do nothing but run the command.
const fn transparent(names: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { names, subcommands: "", valued, operands, is_transparent: true }
}

/// Describes programs that have some effect of their own besides running the command.
const fn with_effect(names: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { is_transparent: false, ..transparent(names, valued, operands) }
}

/// Describes programs that run a command only under one of `subcommands`.
const fn with_subcommand(
    names: &'static str,
    subcommands: &'static str,
    valued: &'static str,
    operands: usize,
) -> Wrapper {
    Wrapper { subcommands, ..with_effect(names, valued, operands) }
}

const WRAPPERS: &[Wrapper] = &[
    transparent("command builtin exec busybox ! { do then else", "-a", 0),
    transparent("env", "-u --unset -C --chdir -S --split-string", 0),
    transparent("time", "-f --format -o --output", 0),
    transparent("timeout", "-k --kill-after -s --signal", 1),
    transparent("nice", "-n --adjustment", 0),
    transparent("stdbuf", "-i -o -e", 0),
    transparent("xargs", "-I -n -P -L -d -s -E -a --max-args --max-procs --delimiter --arg-file", 0),
    transparent("watch", "-n --interval", 0),
    with_effect("parallel", "-j --jobs -n -I", 0),
    with_effect("nohup setsid coproc unbuffer chronic fakeroot xvfb-run cross-env", "", 0),
    with_effect("ionice", "-c -n", 0),
    with_effect("taskset chrt", "", 1),
    with_effect("flock", "-w --timeout -E", 1),
    with_effect("strace ltrace valgrind", "-e -o --output -p -s", 0),
    with_effect("sudo doas pkexec run0", "-u --user -g --group -h -p -C -D -R -T -U", 0),
    with_effect("dotenv env-cmd", "-e -f -v -c --file", 0),
    with_effect("sail lando corepack shx proxychains proxychains4 torsocks caffeinate spring", "", 0),
    with_effect("hyperfine concurrently", "-w --warmup -r --runs -n --names -c -p --prepare --export-json", 0),
    with_effect("chroot", "", 1),
    with_effect("npx bunx pnpx uvx", "-p --package --from --with", 0),
    with_subcommand(
        "uv poetry pipenv pdm hatch rye pipx pixi",
        "run",
        "--with --python -p --extra --group --project --package --directory --env-file -e --spec",
        0,
    ),
    with_subcommand("conda mamba micromamba", "run", "-n --name -p --prefix", 0),
    with_subcommand("bundle composer rbenv pyenv nodenv asdf ddev", "exec", "", 0),
    with_subcommand("direnv", "exec", "", 1),
    with_subcommand("rustup", "run", "", 1),
];

/// Returns whether `name` is one of [`WRAPPERS`].
pub(super) fn is_wrapper(name: &str) -> bool {
    WRAPPERS.iter().any(|wrapper| is_listed(wrapper.names, name))
}

impl Analyzer<'_> {
    /// Analyzes one of [`WRAPPERS`] and the command that it runs. Returns `None` for any other program.
    pub(super) fn wrapper(&mut self, invocation: Invocation) -> Option<Content> {
        let (_, from_subcommand) = Arguments::parse_leading(invocation.arguments, "--directory --project -C -P");
        let first = from_subcommand.first().map_or("", String::as_str);
        let wrapper = WRAPPERS.iter().find(|wrapper| {
            is_listed(wrapper.names, invocation.name)
                && (wrapper.subcommands.is_empty() || is_listed(wrapper.subcommands, first))
        })?;
        let arguments = if wrapper.subcommands.is_empty() { invocation.arguments } else { &from_subcommand[1..] };
        let (options, rest) = Arguments::parse_leading(arguments, wrapper.valued);
        let command = rest.get(wrapper.operands..).unwrap_or_default();
        if table::knows(invocation.name) {
            self.apply_table(Invocation {
                arguments: &invocation.arguments[..invocation.arguments.len() - command.len()],
                ..invocation
            });
        } else if !wrapper.is_transparent {
            self.findings.add(Level::Ordinary, "runs a program");
        }
        if is_listed("nohup setsid coproc", invocation.name) {
            self.findings.add_concern(Concern::Background, "leaves a job in the background");
        }
        if is_listed("time strace ltrace", invocation.name) {
            for path in options.values("-o --output") {
                self.record_access(Access::Write, path);
            }
        }
        Some(match (invocation.name, command) {
            ("command", _) if options.has("-v -V") => Content::Unknown,
            ("command" | "builtin" | "time" | "!" | "{" | "do" | "then" | "else", _) => {
                self.simple_command(command, invocation.input)
            }
            ("flock", [option, script]) if option == "-c" => self.in_new_shell(script, &[], invocation.input),
            ("watch", _) if !options.has("-x --exec") => self.in_new_shell(&command.join(" "), &[], invocation.input),
            ("hyperfine" | "concurrently", _) => {
                for script in Arguments::parse(arguments, wrapper.valued).operands {
                    self.in_new_shell(script, &[], &Content::Nothing);
                }
                Content::Unknown
            }
            ("dotenv", [run, command @ ..]) if run == "run" => {
                self.simple_command(command.strip_prefix(&["--".to_owned()]).unwrap_or(command), invocation.input)
            }
            ("sail", [first, ..]) if first == "down" => {
                self.simple_command(&[&["docker-compose".to_owned()], command].concat(), invocation.input)
            }
            ("xargs" | "parallel", _) => self.run_for_each(invocation, &options, command),
            _ => self.in_subshell(|analyzer| analyzer.run_in_environment(invocation, &options, command)),
        })
    }

    /// Analyzes a wrapped command, after the assignments and the change of directory that come before it.
    fn run_in_environment(&mut self, invocation: Invocation, options: &Arguments, command: &[String]) -> Content {
        let mut command = command.strip_prefix(&["-".to_owned()]).unwrap_or(command);
        while let Some((name, value)) = command.first().and_then(|word| word.split_once('=')) {
            self.assign(name, value, true);
            command = &command[1..];
        }
        if invocation.name == "env" {
            for path in options.values("-C --chdir") {
                self.change_directory(path);
            }
            if let Some(line) = options.values("-S --split-string").pop() {
                return self.evaluate(&format!("{line} {}", command.join(" ")), invocation.input);
            }
        }
        self.simple_command(command, invocation.input)
    }

    /// Analyzes the commands that `xargs` or `parallel` make, by adding words from their input or by putting those in
    /// the place of a marker.
    fn run_for_each(&mut self, invocation: Invocation, options: &Arguments, command: &[String]) -> Content {
        let (command, given) = command.split_at(command.iter().position(|word| word == ":::").unwrap_or(command.len()));
        let items: Vec<String> = match invocation.input {
            _ if given.len() > 1 => given[1..].to_vec(),
            // With no items the command would not be analyzed at all, though what was taken for none may be some.
            Content::Text(text) if !options.has("-a --arg-file") && !text.trim().is_empty() => {
                text.split_whitespace().map(str::to_owned).collect()
            }
            _ => vec![UNKNOWN.into()],
        };
        let marker = options.values("-I --replace").pop().filter(|marker| !marker.is_empty()).unwrap_or("{}");
        let commands = match command {
            _ if command.iter().any(|word| word.contains(marker)) => self.fill_in(command, marker, &items),
            [] if invocation.name == "parallel" => items.into_iter().map(|item| vec![item]).collect(),
            [] => Vec::new(),
            _ => vec![[command, &items].concat()],
        };
        for words in commands {
            if invocation.name == "parallel" {
                self.in_new_shell(&words.join(" "), &[], &Content::Nothing);
            } else {
                self.in_subshell(|analyzer| analyzer.simple_command(&words, &Content::Nothing));
            }
        }
        // `xargs grep -l` passes on some of the names that it was given.
        let lists_names = command.first().is_some_and(|program| program == "grep" || program == "rg")
            && Arguments::parse(&command[1..], "-e").has("-l -L --files-with-matches");
        if lists_names || command.is_empty() { invocation.input.clone() } else { Content::Unknown }
    }

    /// Returns a copy of `command` for each item, with the item in the place of `marker`.
    pub(super) fn fill_in(&mut self, command: &[impl AsRef<str>], marker: &str, items: &[String]) -> Vec<Vec<String>> {
        let words = || command.iter().map(AsRef::as_ref);
        let size = |item: &str| words().map(|word| word.len() + word.matches(marker).count() * item.len()).sum();
        let affordable = items.iter().take_while(|item| self.spend_on_text(size(item)));
        affordable.map(|item| words().map(|word| word.replace(marker, item)).collect()).collect()
    }
}
