//! Rates a command that no row describes, by its verbs, its options, its SQL and its HTTP methods.

use super::verbs::{self, Purpose};
use super::{Invocation, table};
use crate::shell::{Analyzer, Content};
use crate::wildcard::is_listed;
use crate::{Harm, Level};

/// The programs whose operands are names of a project's own tasks.
const TASK_RUNNERS: &str = "make gmake just task rake rails invoke inv fab mage nox poe gradle gradlew mix sbt lein \
    grunt gulp nx turbo lerna composer artisan console manage.py django-admin flask mise moon rush doit ant";
/// The kinds of source file that a framework generates, and removes again with `destroy`.
const GENERATED: &str = "controller model scaffold migration resource mailer job helper channel";
/// The endings of the names that programs have which administer a service or the machine.
const ADMINISTRATORS: &str = "*ctl *ctl.sh *_ctl* *adm *admin *-manager *mgr *-rc *-service";
/// The subcommands after which a project's own program takes code or SQL.
const EVALUATORS: &str = "runner shell shell_plus dbshell tinker eval execute exec query sql run-sql";
/// The arguments which show that a change is to the machine or to the user's own set-up.
const BEYOND_THE_PROJECT: &str =
    "--global --system --user self self-* selfupdate /bin/* /etc/* /usr/* /var/* /boot* /sys/* /opt/*";
/// The disks and their partitions.
const DISKS: &str = "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/disk* /dev/rdisk* /dev/mapper/* \
    /dev/md* /dev/mtd* /dev/loop* /dev/sr* /dev/sg* /dev/st?";
/// The programs that only look at a disk that they are given.
const DISK_READERS: &str = "blkid smartctl dumpe2fs hddtemp hdparm sdparm udevadm *info *stat *dump";

impl Analyzer<'_> {
    /// Rates an installed program for which the tables gave `level`.
    pub(super) fn guess(&mut self, invocation: Invocation, level: Level) {
        let Invocation { name, arguments, .. } = invocation;
        if level != Level::Ordinary || verbs::is_rehearsal(arguments) {
            return;
        }
        if is_listed(TASK_RUNNERS, name) {
            return self.guess_tasks(arguments);
        }
        if table::describes(name) {
            return;
        }

        if name.starts_with("create-") && arguments.iter().any(|word| is_listed("--overwrite --force", word)) {
            self.findings.add_harm(Level::High, Harm::UnsavedFiles, "replaces a directory with a new project");
        }
        let purpose =
            if verbs::has_looking_option(arguments) { Some(Purpose::Looks) } else { verbs::purpose(arguments) };
        let words: Vec<String> = verbs::subcommands(arguments).take(3).flat_map(verbs::words).collect();
        let is_on_disk = arguments.iter().any(|word| is_listed(DISKS, word.rsplit('=').next().unwrap_or(word)));
        match purpose {
            Some(Purpose::Looks) => {}
            Some(Purpose::Destroys | Purpose::Publishes) => self.record_purpose(purpose),
            _ if verbs::is_named_to_destroy(name) => self.record_purpose(Some(Purpose::Destroys)),
            // The rows of a program such as `passwd` say when it only looks.
            _ if verbs::is_named_to_change(name) && !table::knows(name) => self.changes_machine(),
            Some(Purpose::Changes) if is_listed(ADMINISTRATORS, name) || verbs::changes_service(arguments) => {
                self.findings.add_harm(Level::High, Harm::Service, "changes a service or the machine, by its words");
            }
            Some(Purpose::Changes) if arguments.iter().any(|word| is_listed(BEYOND_THE_PROJECT, word)) => {
                self.changes_machine();
            }
            _ if is_on_disk && !is_listed(DISK_READERS, name) && verbs::may_act(arguments) => {
                self.findings.add_harm(Level::High, Harm::Machine, "may change a disk");
            }
            _ => self.record_purpose(verbs::purpose_of_task(&words).filter(|found| *found == Purpose::Destroys)),
        }
        if verbs::signs_in(arguments) {
            self.findings.add_harm(Level::High, Harm::Machine, "changes a login outside the workspace, by its words");
        }
        if verbs::reveals_secret(arguments) {
            self.findings.add_harm(Level::High, Harm::Service, "reads credentials, by its words");
        }
        self.guess_request(arguments);
        self.guess_queries(invocation);
    }

    /// Rates a script or a program of the project's own, which is at `path`.
    pub(super) fn guess_script(&mut self, path: &str, invocation: Invocation) {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let is_trial = verbs::words(directory).iter().any(|word| is_listed("test tests examples target", word));
        if is_listed(TASK_RUNNERS, name) {
            self.guess_tasks(invocation.arguments);
        } else if !is_trial && !verbs::is_rehearsal(invocation.arguments) {
            let options = invocation.arguments.iter().filter(|word| word.starts_with("--") && !word.contains('='));
            let given = verbs::subcommands(invocation.arguments).take(2).chain(options.map(String::as_str).take(8));
            let words: Vec<String> = [name].into_iter().chain(given).flat_map(verbs::words).collect();
            self.record_purpose(verbs::purpose_of_task(&words));
        }
    }

    /// Rates the tasks that `arguments` name.
    pub(super) fn guess_tasks(&mut self, arguments: &[String]) {
        if verbs::is_rehearsal(arguments) || arguments.iter().any(|word| word == "-n") {
            return;
        }
        let tasks: Vec<Vec<String>> = verbs::subcommands(arguments).map(verbs::words).collect();
        // After a task such as `test` or `generate` come its own arguments.
        let has_arguments = tasks.first().is_some_and(|first| {
            first.first().is_some_and(|word| is_listed("test generate g make new startapp makemigrations help", word))
        });
        let names: Vec<String> = tasks.iter().take(2).map(|task| task.concat()).collect();
        let undoes_generator = matches!(&names[..], [verb, kind] if verb == "destroy" && is_listed(GENERATED, kind));
        let mut each = tasks.iter().filter_map(|task| verbs::purpose_of_task(task));
        let together = || verbs::purpose_of_task(&tasks[..tasks.len().min(2)].concat());
        self.record_purpose(each.next().or_else(together).filter(|_| !has_arguments && !undoes_generator));
        if tasks.iter().take(2).flatten().any(|word| is_listed(EVALUATORS, word)) {
            for argument in arguments {
                self.queries(argument);
            }
        }
    }

    /// Looks for queries among the arguments and the input of a program that is not known to be a database client.
    fn guess_queries(&mut self, invocation: Invocation) {
        let mut words = verbs::subcommands(invocation.arguments).chain([invocation.name]).flat_map(verbs::words);
        let takes_queries = words.any(|word| is_listed(EVALUATORS, &word) || is_listed("*sql* *db *cli", &word));
        let input = if let Content::Text(text) = invocation.input { Some(text) } else { None };
        for text in invocation.arguments.iter().chain(input).filter(|text| text.contains([' ', '('])) {
            // Prose has "delete from" too, but not in capitals.
            if takes_queries || ["DROP ", "DELETE ", "TRUNCATE ", "UPDATE "].iter().any(|verb| text.starts_with(verb)) {
                self.queries(text);
            }
        }
    }

    fn changes_machine(&mut self) {
        self.findings.add_harm(Level::High, Harm::Machine, "changes something outside the workspace, by its words");
    }

    fn record_purpose(&mut self, purpose: Option<Purpose>) {
        let does = match purpose {
            Some(Purpose::Destroys) => "deletes or resets something, by its words",
            Some(Purpose::Publishes) => "publishes, deploys or sends something, by its words",
            Some(Purpose::Looks | Purpose::Changes) | None => return,
        };
        // What it acts on is not known, and a service is what neither a sandbox nor a checkpoint protects.
        self.findings.add_harm(Level::High, Harm::Service, does);
    }
}
