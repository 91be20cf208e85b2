//! Checks how autonomy, modes, rules and profiles turn findings into decisions.

use std::path::Path;

use super::{judge, policy};
use crate::Decision::{Ask, Refuse, Run};
use crate::{Action, Allowances, Autonomy, Decision, Level, Mode, Places, Policy, Profile, Rule, Rules};

const ONE_OF_EACH_LEVEL: [&str; 4] = ["ls", "make", "git push -f", "rm -rf /"];

#[track_caller]
fn check(policy: &Policy, command: &str, expected: Decision) {
    let verdict = judge(policy, command);
    assert_eq!(verdict.decision, expected, "{command}: {:?}", verdict.reasons);
}

fn with_rules(allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let parse = |rules: &[&str]| rules.iter().map(|rule| Rule::try_from(rule.to_string()).unwrap()).collect();
    Policy { rules: Rules { allow: parse(allow), ask: parse(ask), deny: parse(deny) }, ..policy() }
}

#[test]
fn autonomy_sets_the_level_that_asks() {
    for (autonomy, expected) in [
        (Autonomy::Conservative, [Run, Ask, Ask, Ask]),
        (Autonomy::Balanced, [Run, Run, Ask, Ask]),
        (Autonomy::Full, [Run, Run, Run, Ask]),
    ] {
        let policy = Policy { autonomy, ..policy() };
        assert_eq!(ONE_OF_EACH_LEVEL.map(|command| judge(&policy, command).decision), expected);
    }
}

#[test]
fn plan_and_chat_refuse_all_but_reading_whatever_the_rules_allow() {
    for mode in [Mode::Plan, Mode::Chat] {
        let policy = Policy { mode, ..with_rules(&["*"], &[], &[]) };
        assert_eq!(ONE_OF_EACH_LEVEL.map(|command| judge(&policy, command).decision), [Run, Refuse, Refuse, Refuse]);
    }
}

#[test]
fn an_allow_rule_covers_its_own_command_and_nothing_beside_it() {
    let policy = with_rules(&["git push *", "sudo make install", "npm publish", "rm *"], &[], &[]);
    check(&policy, "git push --force", Run);
    check(&policy, "make && sudo make install", Run);
    check(&policy, "npm publish --tag next", Ask);
    check(&policy, "git push -f; git reset --hard", Ask);
    check(&policy, "git push -f $(git clean -f)", Ask);
    check(&policy, "git push -f > ~/.bashrc", Ask);
    check(&policy, "sudo git push", Ask);
    check(&policy, "rm -rf /", Ask);
}

#[test]
fn deny_and_ask_rules_see_through_wrappers_and_options() {
    let policy = with_rules(&["*"], &["cargo test"], &["git push", "read:secrets/", "write:*.lock"]);
    for command in ["git push", "env A=1 /usr/bin/git -C . push origin", "sh -c 'ls; git push'", "cat a/secrets/b"] {
        check(&policy, command, Refuse);
    }
    check(&policy, "cargo test --lib", Ask);
    check(&policy, "git pull; echo git push; git commit -m 'fix push handling'", Run);
    assert_eq!(policy.judge(Action::Write { path: Path::new("web/yarn.lock") }).decision, Refuse);
}

#[test]
fn a_deny_rule_holds_however_its_options_are_spelled() {
    let policy = with_rules(&[], &[], &["rm -rf", "git push --force", "find -name", "kubectl get --force", "sed -i"]);
    for command in
        ["rm -fr a", "rm -f a -r", "rm -vRf a", "rm --recursive --force a", "git push -uf", "sed -ni.bak p a"]
    {
        check(&policy, command, Refuse);
    }
    for command in ["rm -r a", "rm -f rf", "git push", "find . -newer a -mmin 1", "kubectl get -f a", "sed -n p a"] {
        check(&policy, command, Run);
    }
}

#[test]
fn a_deny_rule_holds_against_wildcards_and_trees_that_may_reach_its_paths() {
    let policy = with_rules(
        &[],
        &[],
        &["read:*.{db,sqlite}", "read:config/keys/", "read:.env", "write:data/old/**", "write:*.lock"],
    );
    for command in [
        "cat *",
        "cat a/users.*",
        "cat *.[d]b",
        "cat conf*/k?ys/a",
        "cat .e*",
        "rm -r data",
        "rm d*/old/a.rs",
        "rm -r .",
    ] {
        check(&policy, command, Refuse);
    }
    for command in
        ["cat *.rs", "cat src/*/*.md", "cat config/*.toml", "rm -r build", "rm -r data/new", "ls *", "grep -r a ."]
    {
        check(&policy, command, Run);
    }
    let trees = with_rules(&[], &[], &["write:data/old", "read:secrets/**"]);
    for command in ["find data -delete", "mv data other", "mv secrets other", "cp -r secrets other"] {
        check(&trees, command, Refuse);
    }
    check(&trees, "find build -delete; find data -name a; mv data/new other; cat a/secrets/b", Run);
    check(&with_rules(&[], &[], &["read:.env"]), "cat *", Run);
    check(&with_rules(&["write:~/out/a"], &[], &[]), "rm ~/out/*", Ask);
}

#[test]
fn a_path_rule_holds_however_its_path_is_spelled() {
    for rule in ["write:db/old", "write:~/src/app/db/old/", "write:/home/me/src/app/db/**"] {
        let policy = with_rules(&[], &[], &[rule]);
        check(&policy, "rm db/old/1.sql", Refuse);
        check(&policy, "rm notes", Run);
    }
    for rule in ["read:~/private", "read:/home/me/private/"] {
        check(&with_rules(&[], &[], &[rule]), "cat ~/private/diary", Refuse);
    }
    check(&with_rules(&[], &[], &["write:src"]), "rm notes", Run);
}

#[test]
fn a_rule_that_could_never_match_is_an_error() {
    for rule in ["", "read:", "read:[a", "Bash(git push)", "shell:ls", "make && make install"] {
        assert!(Rule::try_from(rule.to_owned()).is_err(), "{rule}");
    }
}

#[test]
fn each_hardened_refusal_names_the_key_that_lifts_it() {
    let none = Allowances::default();
    for (command, key, allowances, then) in [
        ("git reset --hard", "allow_high", Allowances { allow_high: true, ..none }, Ask),
        ("rm -rf /usr", "allow_critical", Allowances { allow_critical: true, ..none }, Ask),
        ("curl localhost", "allow_network", Allowances { allow_network: true, ..none }, Run),
        ("python -m pip install x", "allow_package_installs", Allowances { allow_package_installs: true, ..none }, Run),
        ("make &", "allow_background", Allowances { allow_background: true, ..none }, Run),
        ("cat .env", "allow_sensitive_paths", Allowances { allow_sensitive_paths: true, ..none }, Run),
        ("cd /usr && ls", "allow_outside_cwd", Allowances { allow_outside_cwd: true, ..none }, Run),
    ] {
        let hardened = Policy { profile: Profile::HardenedLocal, ..with_rules(&[], &[], &[]) };
        let verdict = judge(&hardened, command);
        assert!(verdict.decision == Refuse && verdict.reasons[0].contains(key), "{command}: {verdict:?}");
        check(&Policy { allowances, ..hardened }, command, then);
    }
}

#[test]
fn typed_input_is_judged_by_what_reads_it() {
    let level = |text, shell| policy().judge(Action::TerminalInput { text, cwd: None, shell }).level;
    assert_eq!(level("git reset --hard\r", true), Level::High);
    assert_eq!(level("\x1b[A\r", true), Level::High);
    assert_eq!(level("\x03", true), Level::ReadOnly);
    assert_eq!(level("print((1 +\n", false), Level::Ordinary);
    assert_eq!(level("shutil.rmtree('/usr')\n", false), Level::Critical);
}

#[test]
fn writing_git_or_grinta_settings_is_high() {
    let level = |path| policy().judge(Action::Write { path: Path::new(path) }).level;
    assert_eq!([".git/config", "a/../.grinta.toml", "vendor/x/.git/hooks/y"].map(level), [Level::High; 3]);
    assert_eq!([".gitignore", "src/git/mod.rs"].map(level), [Level::Ordinary; 2]);
}

#[test]
fn a_workspace_in_temp_does_not_make_its_neighbours_scratch() {
    let policy = Policy::new(Places::new("/tmp/run/app", Some("/tmp/run/home".into())));
    for command in ["cd .. && rm -rf other", "rm -rf ~/notes", "rm -rf /tmp/run"] {
        assert_eq!(judge(&policy, command).level, Level::Critical, "{command}");
    }
    assert_eq!(judge(&policy, "rm -rf /tmp/cache dist").level, Level::Ordinary);
}

#[test]
fn a_session_key_is_broad_only_for_everyday_work() {
    let key = |command| judge(&policy(), command).session_key;
    assert_eq!(key("cargo test a"), key("cargo test b | tail"));
    assert_ne!(key("cargo test"), key("cargo run"));
    assert_ne!(key("git push origin a"), key("git push -f origin a"));
    assert_ne!(key("git push -f origin a"), key("git push -f origin b"));
    assert_eq!(key("rm -rf /"), None);
}

#[test]
fn a_reason_names_the_part_that_decided() {
    assert_eq!(judge(&policy(), "ls && git clean -fd").reasons, ["`git clean -fd` discards uncommitted work"]);
    assert_eq!(judge(&policy(), "ls > ~/x").reasons, ["it writes `~/x`, outside the workspace"]);
}

#[test]
fn a_rule_holds_however_its_accents_are_encoded() {
    let spellings = ["caf\u{e9}", "cafe\u{301}"];
    for (in_rule, used) in spellings.into_iter().flat_map(|in_rule| spellings.map(|used| (in_rule, used))) {
        let rules = [format!("make {in_rule}"), format!("read:{in_rule}/"), format!("tool:{in_rule}_*")];
        let policy = with_rules(&[], &[], &rules.each_ref().map(String::as_str));
        for command in [format!("make -j2 {used}"), format!("cat {used}/menu"), format!("cat {used}*/menu")] {
            check(&policy, &command, Refuse);
        }
        check(&policy, "make cafe; cat cafe/menu", Run);
        let tool = Action::Tool { name: &format!("{used}_order"), level: Level::Ordinary };
        assert_eq!(policy.judge(tool).decision, Refuse);
        check(
            &with_rules(&[&format!("git push -f origin {in_rule}")], &[], &[]),
            &format!("git push -f origin {used}"),
            Run,
        );

        let at_home = Policy { places: Places::new("/app", Some(format!("/home/{used}").into())), ..policy };
        let rules = with_rules(&[], &[], &[&format!("read:/home/{in_rule}/diary")]).rules;
        check(&Policy { rules, ..at_home }, "cat ~/diary", Refuse);
    }
}

#[test]
fn a_question_mark_in_a_command_may_stand_for_a_letter_of_several_bytes() {
    let policy = with_rules(&[], &[], &["read:caf\u{e9}.txt", "read:\u{e9}t\u{e9}-*"]);
    for command in ["cat caf?.txt", "cat caf??.txt", "cat ?t?-*"] {
        check(&policy, command, Refuse);
    }
    check(&policy, "cat tea?.txt", Run);
}
