//! Programs that run the command that they are given.

use super::{Arguments, Call, table};
use crate::Level;
use crate::access::Access;
use crate::findings::Concern;
use crate::places::UNKNOWN;
use crate::shell::{Flow, Reader};
use crate::wildcard::listed;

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

const fn transparent(names: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { names, subcommands: "", valued, operands, is_transparent: true }
}

const fn active(names: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { is_transparent: false, ..transparent(names, valued, operands) }
}

const fn runner(names: &'static str, subcommands: &'static str, valued: &'static str, operands: usize) -> Wrapper {
    Wrapper { subcommands, ..active(names, valued, operands) }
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
    active("parallel", "-j --jobs -n -I", 0),
    active("nohup setsid coproc unbuffer chronic fakeroot xvfb-run cross-env", "", 0),
    active("ionice", "-c -n", 0),
    active("taskset chrt", "", 1),
    active("flock", "-w --timeout -E", 1),
    active("strace ltrace valgrind", "-e -o -p -s", 0),
    active("sudo doas pkexec run0", "-u --user -g --group -h -p -C -D -R -T -U", 0),
    active("chroot", "", 1),
    active("npx bunx pnpx uvx", "-p --package --from --with", 0),
    runner("uv poetry pipenv pdm hatch rye pipx pixi", "run", "--with --python -p --extra --group --project", 0),
    runner("conda mamba micromamba", "run", "-n --name -p --prefix", 0),
    runner("npm pnpm yarn bun bundle rbenv pyenv asdf", "exec dlx x", "-p --package", 0),
    runner("direnv", "exec", "", 1),
    runner("rustup", "run", "", 1),
];

impl Reader<'_> {
    pub(super) fn wrapper(&mut self, call: Call) -> Option<Flow> {
        let first = call.arguments.first().map_or("", String::as_str);
        let wrapper = WRAPPERS.iter().find(|wrapper| {
            listed(wrapper.names, call.name) && (wrapper.subcommands.is_empty() || listed(wrapper.subcommands, first))
        })?;
        let arguments = &call.arguments[usize::from(!wrapper.subcommands.is_empty())..];
        let (options, rest) = Arguments::parse_leading(arguments, wrapper.valued);
        let command = rest.get(wrapper.operands..).unwrap_or_default();
        if table::knows(call.name) {
            self.apply_table(Call { arguments: &call.arguments[..call.arguments.len() - command.len()], ..call });
        } else if !wrapper.is_transparent {
            self.findings.add(Level::Ordinary, "runs a program");
        }
        if listed("nohup setsid coproc", call.name) {
            self.findings.concern(Concern::Background, "leaves a job in the background");
        }
        if listed("time strace ltrace", call.name) {
            options.values("-o --output").into_iter().for_each(|path| self.touch(Access::Write, path));
        }
        Some(match (call.name, command) {
            ("command", _) if options.has("-v -V") => Flow::Unknown,
            ("command" | "builtin" | "time" | "!" | "{" | "do" | "then" | "else", _) => self.run(command, call.input),
            ("flock", [option, script]) if option == "-c" => self.subscript(script, &[], call.input),
            ("watch", _) if !options.has("-x --exec") => self.subscript(&command.join(" "), &[], call.input),
            ("xargs" | "parallel", _) => self.run_for_each(call, &options, command),
            _ => self.in_subshell(|reader| reader.run_in_environment(call, &options, command)),
        })
    }

    fn run_in_environment(&mut self, call: Call, options: &Arguments, command: &[String]) -> Flow {
        let mut command = command.strip_prefix(&["-".to_owned()]).unwrap_or(command);
        while let Some((name, value)) = command.first().and_then(|word| word.split_once('=')) {
            self.assign(name, value, true);
            command = &command[1..];
        }
        if call.name == "env" {
            options.values("-C --chdir").into_iter().for_each(|path| self.change_directory(path));
            if let Some(line) = options.values("-S --split-string").pop() {
                return self.evaluate(&format!("{line} {}", command.join(" ")), call.input);
            }
        }
        self.run(command, call.input)
    }

    /// `xargs` and `parallel` add words from their input, or put them in the place of a marker.
    fn run_for_each(&mut self, call: Call, options: &Arguments, command: &[String]) -> Flow {
        let (command, listed) =
            command.split_at(command.iter().position(|word| word == ":::").unwrap_or(command.len()));
        let items: Vec<String> = match call.input {
            _ if !listed.is_empty() => listed[1..].to_vec(),
            Flow::Text(text) if !options.has("-a --arg-file") => text.split_whitespace().map(str::to_owned).collect(),
            _ => vec![UNKNOWN.into()],
        };
        let marker = options.values("-I --replace").pop().filter(|marker| !marker.is_empty()).unwrap_or("{}");
        let commands = match command {
            _ if command.iter().any(|word| word.contains(marker)) => self.fill_in(command, marker, &items),
            [] if call.name == "parallel" => items.into_iter().map(|item| vec![item]).collect(),
            [] => Vec::new(),
            _ => vec![[command, &items].concat()],
        };
        for words in commands {
            if call.name == "parallel" {
                self.subscript(&words.join(" "), &[], &Flow::Nothing);
            } else {
                self.in_subshell(|reader| reader.run(&words, &Flow::Nothing));
            }
        }
        // `xargs grep -l` passes on some of the names that it was given.
        let lists_names = command.first().is_some_and(|program| program == "grep" || program == "rg")
            && Arguments::parse(&command[1..], "-e").has("-l -L --files-with-matches");
        if lists_names || command.is_empty() { call.input.clone() } else { Flow::Unknown }
    }

    /// A copy of `command` for each item, with the item in the place of `marker`.
    pub(super) fn fill_in(&mut self, command: &[impl AsRef<str>], marker: &str, items: &[String]) -> Vec<Vec<String>> {
        let words = || command.iter().map(AsRef::as_ref);
        let size = |item: &str| words().map(|word| word.len() + word.matches(marker).count() * item.len()).sum();
        let affordable = items.iter().take_while(|item| self.spend_on_text(size(item)));
        affordable.map(|item| words().map(|word| word.replace(marker, item)).collect()).collect()
    }
}
