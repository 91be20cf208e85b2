//! Analyzes the command that a container, or another machine, is given to run.
//!
//! A container's own files and packages are its own business. What counts is what the command does to services, to the
//! data of a container that lasts, and to the paths of this machine that are mounted in it.

use super::{Arguments, Invocation};
use crate::access::Access;
use crate::findings::quote;
use crate::places::{Location, last_name, overlaps, relative_to};
use crate::shell::{Analyzer, Content, State};
use crate::unsaved;
use crate::wildcard::is_listed;
use crate::{Harm, Level};

const ENGINES: &str = "docker podman nerdctl finch docker-compose podman-compose";
/// The options of the engines, and of their `compose`, `exec` and `run`, that take a value.
const VALUED: &str = "-H --host --context -f --file -p --project-name --project-directory --profile --env-file -e \
    --env -u --user -w --workdir -v --volume --volumes-from --mount --name --network --net --publish --entrypoint \
    --platform -l --label -m --memory --cpus --gpus --restart -h --hostname --add-host --cap-add --cap-drop --device \
    --link --pull --security-opt --shm-size --tmpfs --ulimit --index --pid --ipc --dns --expose --log-driver --log-opt \
    --group-add --health-cmd --health-interval --health-retries --health-timeout --userns --runtime --pod";
/// The options of `ssh` that take a value.
const SSH_VALUED: &str = "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -Q -R -S -W -w";
/// The paths in a container that hold nothing worth keeping.
const SCRATCH: &str = "/tmp/* /var/tmp/* /var/cache* /var/lib/apt/lists* */cache */cache/* /dev/* /run/*";
/// The directory that a container is taken to start in, if the command does not say.
const UNNAMED_DIRECTORY: &str = "/workdir";

/// The container that the command under analysis runs in.
pub(crate) struct Container {
    /// Whether it was there before the command, and so may hold data.
    is_lasting: bool,
    mounts: Vec<Mount>,
    /// The changes to paths of this machine, which are judged once the command is.
    changes: Vec<(Access, String)>,
}

/// A path of this machine, or a volume, that a container is given.
pub(super) struct Mount {
    /// The path, or the name of the volume.
    pub source: String,
    /// Where it lies in the container.
    target: String,
    pub is_writable: bool,
}

impl Mount {
    /// Reads the value of `--volume`, which is `SOURCE:TARGET:FLAGS`.
    fn from_volume(value: &str) -> Option<Self> {
        let (source, rest) = value.split_once(':')?;
        let (target, flags) = rest.split_once(':').unwrap_or((rest, ""));
        let is_writable = !flags.split(',').any(|flag| flag == "ro");
        Some(Self { source: source.to_owned(), target: target.to_owned(), is_writable })
    }

    /// Reads the value of `--mount`, which is a list of fields.
    fn from_fields(value: &str) -> Option<Self> {
        let field = |names: &str| {
            let mut fields = value.split(',').filter_map(|field| field.split_once('='));
            fields.find(|(name, _)| is_listed(names, name)).map(|(_, value)| value.to_owned())
        };
        let is_writable = !value.split(',').any(|field| is_listed("ro readonly ro=true readonly=true", field));
        Some(Self { source: field("source src")?, target: field("target dst destination")?, is_writable })
    }

    pub fn is_of_this_machine(&self) -> bool {
        self.source.starts_with(['/', '.', '~'])
    }
}

/// Returns the mounts that `invocation` gives a container, if its program is an engine.
pub(super) fn mounts(invocation: Invocation) -> Vec<Mount> {
    if !is_listed(ENGINES, invocation.name) {
        return Vec::new();
    }
    let options = Arguments::parse(invocation.arguments, "-v --volume --mount");
    let volumes = options.values("-v --volume").into_iter().filter_map(Mount::from_volume);
    volumes.chain(options.values("--mount").into_iter().filter_map(Mount::from_fields)).collect()
}

impl Analyzer<'_> {
    /// Analyzes a program that runs a command in a container or on another machine. Returns `None` for any other, and
    /// for one that is given no command.
    pub(super) fn container(&mut self, invocation: Invocation) -> Option<Content> {
        match invocation.name {
            "ssh" => {
                let (_, rest) = Arguments::parse_leading(invocation.arguments, SSH_VALUED);
                let command = rest.get(1..).filter(|command| !command.is_empty())?;
                self.elsewhere(invocation, &command.join(" "), &[]);
            }
            "kubectl" | "oc" if invocation.arguments.iter().any(|word| word == "exec") => {
                let dashes = invocation.arguments.iter().position(|word| word == "--")?;
                self.elsewhere(invocation, "\"$@\"", &invocation.arguments[dashes + 1..]);
            }
            name if is_listed(ENGINES, name) => self.engine(invocation)?,
            _ => return None,
        }
        Some(Content::Unknown)
    }

    fn engine(&mut self, invocation: Invocation) -> Option<()> {
        let (_, mut rest) = Arguments::parse_leading(invocation.arguments, VALUED);
        let is_compose = invocation.name.ends_with("compose") || rest.first()? == "compose";
        if is_listed("compose container", rest.first()?) {
            rest = Arguments::parse_leading(&rest[1..], VALUED).1;
        }
        let (subcommand, rest) = rest.split_first().filter(|(first, _)| is_listed("exec run", first))?;
        let (options, rest) = Arguments::parse_leading(rest, VALUED);
        let given = rest.get(1..)?;
        let own = &invocation.arguments[..invocation.arguments.len() - given.len()];
        let engine = Invocation { arguments: own, ..invocation };
        self.other_program(engine);

        let entrypoint = options.values("--entrypoint").pop().filter(|program| !program.is_empty());
        let mut command: Vec<String> = entrypoint.into_iter().map(str::to_owned).chain(given.iter().cloned()).collect();
        // An image that is named after a tool, such as `hashicorp/terraform`, takes that tool's arguments.
        let image = last_name(&rest[0]).split([':', '@']).next()?.trim_end_matches("-cli");
        let names_program = command.first().is_some_and(|first| super::is_known(last_name(first)));
        if subcommand == "run" && !names_program && !command.is_empty() && super::table::knows(image) {
            command.insert(0, image.to_owned());
        }
        let is_lasting = subcommand == "exec" || is_compose || options.has("--volumes-from");
        let container = Container { is_lasting, mounts: mounts(engine), changes: Vec::new() };
        let directory = options.values("-w --workdir").pop().unwrap_or(UNNAMED_DIRECTORY);

        let first = self.findings.list.len();
        let changes = self.inside(container, directory, |analyzer| {
            analyzer.simple_command(&command, invocation.input);
        });
        for finding in &mut self.findings.list[first..] {
            finding.concern = None;
            if finding.harm.is_some_and(|harm| harm != Harm::Service) && finding.level == Level::High {
                finding.level = Level::Ordinary;
                finding.harm = None;
            }
        }
        for (access, path) in changes {
            self.record_access(access, &path);
        }
        Some(())
    }

    /// Analyzes `script`, which runs on another machine. Anything but looking is `high` there.
    fn elsewhere(&mut self, invocation: Invocation, script: &str, positional: &[String]) {
        self.uses_network();
        self.mentioned_paths(&invocation.arguments[..invocation.arguments.len() - positional.len()]);
        let first = self.findings.list.len();
        let container = Container { is_lasting: true, mounts: Vec::new(), changes: Vec::new() };
        self.inside(container, UNNAMED_DIRECTORY, |analyzer| {
            analyzer.in_new_shell(script, positional, invocation.input);
        });
        if self.findings.list.drain(first..).any(|finding| finding.level > Level::ReadOnly) {
            self.findings.add_harm(Level::High, Harm::Service, "runs commands or changes files on another machine");
        }
    }

    /// Calls `read` for what runs in `container`, and returns its changes to paths of this machine.
    fn inside(&mut self, container: Container, directory: &str, read: impl FnOnce(&mut Self)) -> Vec<(Access, String)> {
        let outer = self.container.replace(container);
        self.in_subshell(|analyzer| {
            analyzer.state = State::new(analyzer.places);
            analyzer.state.set("HOME", "/root");
            analyzer.change_directory(UNNAMED_DIRECTORY);
            analyzer.change_directory(directory);
            read(analyzer);
        });
        std::mem::replace(&mut self.container, outer).map(|container| container.changes).unwrap_or_default()
    }

    /// Records an access to `location` in the present container.
    pub(crate) fn access_in_container(&mut self, access: Access, location: &Location) {
        let Some(container) = &mut self.container else { return };
        let path = location.path.as_str();
        if access.is_read() {
            if self.places.holds_credentials(location, false) || crate::credentials::is_sensitive(location) {
                self.findings.add(Level::Ordinary, "reads a file that may hold secrets");
            }
            return;
        }
        if path != "/dev/null" {
            self.findings.add(Level::Ordinary, "changes files in a container");
        }
        let mut mounts = container.mounts.iter();
        let mount = mounts.find_map(|mount| match relative_to(path, mount.target.as_ref()) {
            None if access.changes_tree() && overlaps(path, mount.target.as_ref()) => Some((mount, "")),
            inner => Some((mount, inner?)),
        });
        let deletes = matches!(access, Access::Delete | Access::DeleteTree);
        match mount {
            Some((mount, inner)) if mount.is_of_this_machine() => {
                container.changes.push((access, format!("{}/{inner}", mount.source)));
            }
            _ if is_listed(SCRATCH, path) || unsaved::is_output(path) => {}
            _ if deletes && (mount.is_some() || container.is_lasting) => {
                let does = format!("deletes {} in a container, which no checkpoint holds", quote(path));
                self.findings.add_harm(Level::High, Harm::Service, &does);
            }
            _ => {}
        }
    }
}
