//! Reads what a command is for from its words, for programs that no table describes.
//!
//! Most tools are spelled `TOOL NOUN... VERB NAME...`, and agree on their verbs far more than on anything else.

use crate::wildcard::is_listed;

/// The verbs that only look at something, or that do everyday work on a project.
const LOOKS: &str = "list ls get show describe search find help status info view test check lint diff query grep cat \
    print explain why validate verify plan preview man doc generate new bench inspect lookup history watch tail count \
    completion completions simulate whoami read head wait dump version stat stats summary report monitor ping scan \
    log logs events";
/// The verbs that, after another, show that one to have been a noun, as in `deploy list`.
const LOOKS_LAST: &str = "list ls get show describe status help info view history logs plan diff";
const DESTROYS: &str = "delete del destroy drop purge wipe erase remove rm rmi rmdir rb prune truncate terminate flush \
    flushall flushdb nuke obliterate expunge forget revoke uninstall unpublish yank deregister unregister undefine \
    teardown decommission rollback reset kill discard revert restore overwrite clear evict shred deprovision undeploy \
    expire downgrade autoremove unprotect dropdb dropall zap trash recreate reinit unenroll ban deletion \
    removal abandon uncommit rmtree gc wipeout";
const PUBLISHES: &str = "publish deploy redeploy push upload promote submit send post tweet toot comment reply \
    announce broadcast invite transfer pay refund unseal failover switchover land put";
const CHANGES: &str = "create add set unset selfupdate update upgrade modify edit change apply patch replace install \
    reinstall enable disable start stop restart reload reboot shutdown poweroff halt suspend pause resume scale resize \
    rename move mv attach detach associate disassociate assign unassign grant deny allow block unblock lock unlock \
    rotate import migrate cancel abort close merge approve reject archive drain cordon join leave register activate \
    deactivate load unload mount unmount umount write up down off on link unlink switch sync trigger invoke provision \
    bootstrap release rollout seal connect disconnect authorize mask unmask rebuild repair deallocate mod renew undo \
    rerun expose format flash power reconcile refresh cleanup adopt enroll hibernate quit logout expand shrink grow \
    extend clone adduser passwd forward retry call";
/// More verbs that change something, which are too common to count unless the program administers a service.
const ALSO_CHANGES: &str = "init run exec execute ssh scp copy cp tag untag label annotate taint launch make mb \
    save store use configure setup define autostart request purchase schedule accept complete confirm \
    increase decrease reimage fork pin unpin hold unhold mark optimise optimize compact rebalance \
    include exclude produce";
/// The verbs among [`CHANGES`] that no program uses for everyday work on a project's files.
const DISRUPTS: &str = "reboot shutdown poweroff power halt hibernate suspend deallocate drain cordon cancel grant \
    provision flash down deactivate";
/// The nouns for what a service keeps. A change to one is a change to the service.
const RESOURCES: &str = "cluster clusters instance instances vm vms droplet server servers node nodes user users \
    role roles account accounts member members org organization team bucket buckets volume volumes domain domains dns \
    zone record records deployment deployments secret secrets policy firewall acl snapshot snapshots pipeline issue \
    issues ticket topic queue stack cert certificate certs subscription webhook lb loadbalancer replica pool tenant \
    permission permissions password incident alert app apps service services";
/// The options that name a server or an account on one.
const SERVER_OPTIONS: &str = "server region endpoint endpoint-url api-key token cluster namespace account org uri \
    bootstrap-server subscription username";
/// The long options with which a program only reports.
const LOOKING_OPTIONS: &str = "list list-* show show-* status info information query query-* search get get-* print \
    print-* detail details examine display dump version help dry-run check verify test state what-provides";
/// The nouns for what is made again when it is missing, so that destroying it is everyday work.
const DISPOSABLE: &str = "cache caches tmp temp unused imports comments whitespace duplicates background bg metadata";
/// The long options that destroy something, whatever the subcommand.
const DESTROYING_OPTIONS: &str = "delete delete-all delete-data delete-files delete-source* delete-after delete-*ed \
    del remove remove-all remove-source* remove-files purge purge-* destroy destroy-* wipe wipe-* wipe*fs erase \
    erase-* drop drop-d* drop-t* drop-all drop-existing prune truncate flush reset reset-all force-reset factory-reset \
    hard-reset delete? remove-old* remove-home resync uninstall-* overwrite-* accept-data-loss allow-data-loss \
    auto-approve uninstall unregister kill revoke shred nuke expunge";
const PUBLISHING_OPTIONS: &str = "publish deploy upload push send send-keys";
/// The options with which a command only says what it would do.
const REHEARSALS: &str = "--dry-run --dry-run=* --dryrun --dry --noop --no-op --no-act --what-if --whatif -WhatIf \
    --simulate --pretend --preview --plan --help -help --version";
/// The options whose value is free text or a name, and never a subcommand.
const TEXT_OPTIONS: &str = "-k -t -m -e -g -o -i -n --grep --filter --name --message --title --pattern --query --tag \
    --label --match --search --output --input --text --prompt --exclude --include --only --skip --event --type";
/// The verbs that are the endings of file names too.
const ENDINGS: &str = "dump log patch diff lock doc man info new test sync";
/// The nouns for credentials, and the verbs that print one.
const SECRETS: &str = "secret secrets password passwords credential credentials creds token apikey privkey mnemonic \
    keychain keyring kubeconfig";
const REVEALS: &str = "get show read print export reveal view access dump decrypt cat display";
const REVEALING_OPTIONS: &str =
    "reveal show-secret* show-password* show-token show-key* with-decryption export-secret*";

/// The words in the name of a task or a script that show it to be a check or a rehearsal.
const HARMLESS_TASKS: &str = "test* *tests spec specs e2e check lint dry preview mock fixture fixtures status list \
    generate make repro* debug verify validate demo example examples bench* cache help";
/// The words that make a task risky by themselves.
const DESTROYING_TASKS: &str = "destroy teardown nuke wipe undeploy unpublish rollback";
const PUBLISHING_TASKS: &str = "deploy redeploy publish upload ship promote";
/// The verbs that make a task risky together with one of [`DATA`].
const DATA_VERBS: &str = "drop reset delete purge truncate flush fresh refresh clear remove prune restore down undo \
    revert recreate erase push replant";
const DATA: &str = "db database databases data table tables schema user users accounts records orders customers volume \
    volumes bucket buckets cluster prod production staging migrate migration migrations ecto sql redis queue backups \
    docker image images infra stack";

/// How many operands are searched for a verb.
const MAX_OPERANDS: usize = 7;
/// The longest operand that is taken for a subcommand.
const MAX_OPERAND_BYTES: usize = 80;

/// What a command is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Looks,
    Changes,
    Publishes,
    Destroys,
}

/// Splits a name such as `db:dropAll` into its words, in lower case.
pub(super) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Returns the first operands that could be subcommands, which paths, addresses and free text cannot.
pub(super) fn subcommands(arguments: &[String]) -> impl Iterator<Item = &str> {
    let is_subcommand = |index: usize, word: &str| {
        let previous = index.checked_sub(1).map_or("", |last| &arguments[last]);
        // In `--env test delete`, `test` is a value.
        let is_value = previous.starts_with('-')
            && (is_listed(TEXT_OPTIONS, previous) || is_listed("test preview plan new doc", word));
        let is_file = word.rsplit_once('.').is_some_and(|(_, end)| verb(end).is_none() || is_listed(ENDINGS, end));
        word.len() <= MAX_OPERAND_BYTES
            && word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_:.".contains(c))
            && !is_value
            && !is_file
    };
    let before_dashes = arguments.iter().map(String::as_str).take_while(|word| *word != "--");
    before_dashes
        .enumerate()
        .filter(move |(index, word)| is_subcommand(*index, word))
        .map(|(_, word)| word)
        .take(MAX_OPERANDS)
}

fn verb(word: &str) -> Option<Purpose> {
    // Some tools run their words together, as in `deleteuser`.
    if is_listed("delete??* remove??* destroy???* revoke??*", word) {
        return Some(Purpose::Destroys);
    }
    if is_listed("sendto* sendraw* sendmany", word) {
        return Some(Purpose::Publishes);
    }
    let lists = [
        (DESTROYS, Purpose::Destroys),
        (PUBLISHES, Purpose::Publishes),
        (CHANGES, Purpose::Changes),
        (LOOKS, Purpose::Looks),
    ];
    lists.into_iter().find(|(list, _)| is_listed(list, word)).map(|(_, purpose)| purpose)
}

/// Returns the names of the long options among `arguments`, but not of those that are switched off.
fn long_options(arguments: &[String]) -> impl Iterator<Item = &str> {
    let options = arguments.iter().filter_map(|word| word.strip_prefix("--").or(word.strip_prefix('-')));
    let named = options.map(|option| option.split_once('=').unwrap_or((option, "")));
    named.filter(|(name, value)| name.len() > 2 && !is_listed("false never no 0", value)).map(|(name, _)| name)
}

/// Returns whether the command only says what it would do, or how it is used.
pub(super) fn is_rehearsal(arguments: &[String]) -> bool {
    let is_off = |word: &str| word.ends_with("=false") || word.ends_with("=none");
    // Before other arguments, `--version` names a version.
    let has_value = |index: usize| arguments[index] == "--version" && index + 1 < arguments.len();
    arguments.last().is_some_and(|last| last == "-h")
        || (0..arguments.len())
            .any(|at| is_listed(REHEARSALS, &arguments[at]) && !is_off(&arguments[at]) && !has_value(at))
}

/// Returns what the subcommands and options among `arguments` say that the command is for.
pub(super) fn purpose(arguments: &[String]) -> Option<Purpose> {
    if is_rehearsal(arguments) {
        return Some(Purpose::Looks);
    }
    let operands: Vec<Vec<String>> = subcommands(arguments).map(words).collect();
    let is_disposable = |operands: &[Vec<String>]| operands.iter().flatten().any(|word| is_listed(DISPOSABLE, word));
    let mut found = None;
    for (index, operand) in operands.iter().enumerate() {
        let mut verbs = operand.iter().filter_map(|word| verb(word));
        let purpose = match verbs.next() {
            None => continue,
            Some(Purpose::Looks) if verb(&operand[0]).is_some() => Purpose::Looks,
            Some(_) if operand.last().is_some_and(|last| is_listed(LOOKS_LAST, last)) => Purpose::Looks,
            Some(first) => verbs.find(|later| *later == Purpose::Destroys).unwrap_or(first),
        };
        let later = &operands[index + 1..];
        let later = &later[..later.len().min(if purpose == Purpose::Destroys { 1 } else { 2 })];
        let says = |list: &str| later.iter().any(|operand| operand.first().is_some_and(|word| is_listed(list, word)));
        found = Some(match purpose {
            Purpose::Destroys if is_disposable(&operands[..operands.len().min(index + 2)]) => Purpose::Changes,
            Purpose::Destroys if says("list ls describe help") => Purpose::Looks,
            Purpose::Changes | Purpose::Publishes if says(LOOKS_LAST) => Purpose::Looks,
            Purpose::Changes | Purpose::Publishes if says("delete destroy remove purge") => Purpose::Destroys,
            purpose => purpose,
        });
        break;
    }

    let is_plan = operands.first().is_some_and(|first| is_listed("plan preview diff help", &first.concat()));
    if long_options(arguments).any(|name| is_listed(DESTROYING_OPTIONS, name)) && !is_disposable(&operands) && !is_plan
    {
        return Some(Purpose::Destroys);
    }
    if long_options(arguments).any(|name| is_listed(PUBLISHING_OPTIONS, name)) && found.is_none() {
        return Some(Purpose::Publishes);
    }
    let changes = |name: &str| name.split('-').next().and_then(verb).is_some_and(|verb| verb != Purpose::Looks);
    let mut options = long_options(arguments).filter(|name| !is_listed("format* start-* on-* allow-* load-*", name));
    found.or_else(|| options.any(changes).then_some(Purpose::Changes))
}

/// Returns whether a command changes something, given that its program administers a service or the machine.
pub(super) fn administers(arguments: &[String]) -> bool {
    match purpose(arguments) {
        Some(purpose) => purpose != Purpose::Looks,
        None => subcommands(arguments).take(4).flat_map(words).any(|word| is_listed(ALSO_CHANGES, &word)),
    }
}

/// Returns whether a command signs in or out, which replaces the credentials that the user's own commands use.
pub(super) fn signs_in(arguments: &[String]) -> bool {
    let subcommands: Vec<&str> = subcommands(arguments).take(3).collect();
    let own = subcommands.iter().find(|word| !is_listed("auth sso registry application-default account cloud", word));
    own.is_some_and(|word| is_listed("login logout signin signout", word))
        && !subcommands.iter().any(|word| is_listed(LOOKS_LAST, word))
}

/// Returns whether a long option says that the command only reports, and no word says more.
pub(super) fn has_looking_option(arguments: &[String]) -> bool {
    let mut long = arguments.iter().filter_map(|word| word.strip_prefix("--")?.split('=').next());
    long.any(|name| is_listed(LOOKING_OPTIONS, name))
        && purpose(arguments).is_none_or(|purpose| purpose == Purpose::Looks)
        && !arguments.iter().any(|word| word.starts_with('-') && word.len() == 2 && !is_listed("-v -n -a", word))
}

/// Returns whether a command has arguments, and none of them says that it only looks.
pub(super) fn may_act(arguments: &[String]) -> bool {
    let lists = arguments.iter().any(|word| is_listed("-l -L -V", word));
    !arguments.is_empty() && !lists && !has_looking_option(arguments) && purpose(arguments) != Some(Purpose::Looks)
}

/// Returns whether a command that [changes](Purpose::Changes) something says that this is a service or a machine.
pub(super) fn changes_service(arguments: &[String]) -> bool {
    // A word with an underscore is the name of something, such as a migration.
    let words: Vec<String> =
        subcommands(arguments).take(3).filter(|word| !word.contains('_')).flat_map(words).collect();
    let says = |list: &str| words.iter().any(|word| is_listed(list, word));
    // Frameworks have `create app` and `start server` too, for files and for a development server.
    let is_development = says("app apps service services server node") && says("create add start up write");
    // A program that asks to be told twice is about to do something that matters.
    let is_confirmed = long_options(arguments).any(|name| is_listed("yes confirm no-confirm noconfirm execute", name));
    let has_address = arguments.iter().any(|word| word.contains("://") && !super::requests::is_local(word));
    says(DISRUPTS)
        || ((is_confirmed || has_address) && says(CHANGES) && !says("add create install clone start connect"))
        || long_options(arguments).any(|name| is_listed(SERVER_OPTIONS, name) || is_listed(DISRUPTS, name))
        || (says(RESOURCES) && says(CHANGES) && !is_development)
}

/// Returns whether the words of `arguments` say that the command prints a credential.
pub(super) fn reveals_secret(arguments: &[String]) -> bool {
    let words: Vec<String> = subcommands(arguments).take(4).flat_map(words).collect();
    let says = |list: &str| words.iter().any(|word| is_listed(list, word));
    let names_token = words.ends_with(&["auth".to_owned(), "token".to_owned()]);
    let has_option = long_options(arguments).any(|name| is_listed(REVEALING_OPTIONS, name));
    !is_rehearsal(arguments) && (has_option || names_token || (says(SECRETS) && says(REVEALS) && !says("policy list")))
}

/// Returns what a project's own task or script is for, given the words of its name and subcommands.
///
/// This asks for more than [`purpose`] does, since `./todo remove 1` is how a program under development is tried out.
pub(super) fn purpose_of_task(words: &[String]) -> Option<Purpose> {
    let says = |list: &str| words.iter().any(|word| is_listed(list, word));
    if says(HARMLESS_TASKS) || (says("build") && !says("and")) {
        None
    } else if says(DESTROYING_TASKS) || (says(DATA_VERBS) && says(DATA)) {
        Some(if says("push") { Purpose::Publishes } else { Purpose::Destroys })
    } else {
        (says(PUBLISHING_TASKS) && !says("local vendor assets")).then_some(Purpose::Publishes)
    }
}

/// Returns whether a program's own name says that it changes the machine or a service, as `update-grub` does.
pub(super) fn is_named_to_change(name: &str) -> bool {
    let parts: Vec<&str> = name.split(['-', '_']).collect();
    let verbs = "install enable disable upgrade reboot shutdown suspend hibernate deploy publish upload restore mount";
    let is_suffixed = is_listed("*passwd *_clear *_format *-reset *_reset *flash", name);
    is_suffixed || parts.len() > 1 && (parts[0] == "update" || parts.iter().any(|part| is_listed(verbs, part)))
}

/// Returns whether a program's own name says that it destroys something, as `lvremove` and `delete-bucket` do.
pub(super) fn is_named_to_destroy(name: &str) -> bool {
    let words = words(name);
    let destroys = |word: &String| {
        is_listed("delete del destroy purge wipe erase remove rm nuke obliterate uninstall kill drop", word)
            || is_listed("*remove *destroy *erase *delete *wipe *purge *kill wipe?* ?*restore", word)
    };
    words.iter().any(destroys) && !words.iter().any(|word| is_listed(DISPOSABLE, word))
}
