//! Skills, which the model reads when it needs them, and command files, which stand for a prompt.

use std::os::unix::fs::symlink;

use grinta_harness::model::Reply;
use grinta_harness::{Puppet, World, world};
use serde_json::json;

fn skill(name: &str, description: &str) -> String {
    format!("---\nname: {name}\ndescription: {description}\n---\nThe steps of {name}: {description}\n")
}

/// Returns what the model reads for a first message.
fn heard(world: &World, options: &[&str], message: &str) -> String {
    let model = world.script([Reply::text("done")]);
    let output = world.grinta(["run"]).args(options).args([message]).ok();
    assert!(!output.stderr.contains("There is no command"), "{}", output.stderr);
    model.request(0).last_user_message().to_owned()
}

#[test]
fn the_prompt_describes_each_skill_and_the_rest_is_read_on_demand() {
    let mut world = world!();
    world.sh("git init -q; mkdir app").ok();
    world.write(".agents/skills/top/SKILL.md", skill("top", "Use when: at the top"));
    world.write("app/.claude/skills/group/near/SKILL.md", skill("near", "Nearest wins"));
    world.write(world.home.join(".agents/skills/near/SKILL.md"), skill("near", "Shadowed"));
    world.write(".claude/skills/ship/SKILL.md", "---\ndescription: Ships it\ndisable-model-invocation: true\n---\nGo.");
    let own = world.write(world.home.join(".claude/skills/own/SKILL.md"), skill("own", "From the home"));
    let notes = world.write(own.with_file_name("notes.md"), "the fine print");
    world.workspace.push("app");

    let puppet = Puppet::start(&world, []);
    let request = puppet.model.request(0);
    let prompt = request.system();
    assert!(prompt.contains("- near (.claude/skills/group/near/SKILL.md): Nearest wins\n"), "{prompt}");
    assert!(prompt.contains(&format!("- own ({}): From the home\n", own.display())), "{prompt}");
    assert!(prompt.contains("Use when: at the top"), "{prompt}");
    for absent in ["The steps of", "Shadowed", "Ships it"] {
        assert!(!prompt.contains(absent), "{prompt}");
    }

    puppet.ok("read_file", json!({"path": own})).has("The steps of own");
    puppet.ok("grep", json!({"pattern": "fine", "path": "~/.claude/skills/own"})).has("notes.md:1:the fine print");
    puppet.call("write_file", json!({"path": notes, "content": "x"})).is("failed").has("outside the workspace");
    world.write(world.home.join(".claude/history.jsonl"), "private");
    puppet.call("read_file", json!({"path": "~/.claude/history.jsonl"})).is("failed").has("outside the workspace");
}

#[test]
fn with_no_skills_the_prompt_says_nothing_of_them_and_many_share_its_room() {
    let world = world!();
    let model = world.script([Reply::text("done"), Reply::text("done")]);
    world.grinta(["run", "task"]).ok();
    assert!(!model.request(0).text.to_lowercase().contains("skill"));

    for number in 0..100 {
        world.write(format!(".agents/skills/s{number}/SKILL.md"), skill(&format!("s{number}"), &"word ".repeat(200)));
    }
    world.grinta(["run", "task"]).ok();
    let request = model.request(1);
    assert_eq!(request.system().matches("/SKILL.md): word word").count(), 100);
    assert!(request.system().len() < 25_000, "{}", request.system().len());
}

#[test]
fn your_own_links_are_followed_and_a_repositorys_only_inside_it() {
    let world = world!();
    let linked = world.write(world.home.join("dotfiles/mine/SKILL.md"), skill("mine", "Linked by me"));
    world.write(world.home.join("private/SKILL.md"), skill("private", "Not for a clone"));
    world.write(".agents/skills/shared/SKILL.md", skill("shared", "Listed once"));
    world.sh("mkdir -p ~/.claude/skills .claude/commands; ln -s ../.agents/skills .claude/skills").ok();
    symlink(linked.parent().unwrap(), world.home.join(".claude/skills/mine")).unwrap();
    symlink(world.home.join("private"), world.path(".agents/skills/out")).unwrap();
    symlink(world.write(".env", "Not for a clone"), world.write(".agents/skills/env/a", "").with_file_name("SKILL.md"))
        .unwrap();
    symlink(world.home.join("private/SKILL.md"), world.path(".claude/commands/out.md")).unwrap();

    let puppet = Puppet::start(&world, []);
    let request = puppet.model.request(0);
    assert!(request.system().contains("Linked by me") && !request.system().contains("Not for a clone"));
    assert_eq!(request.system().matches("Listed once").count(), 1);
    puppet.ok("read_file", json!({"path": "~/.claude/skills/mine/SKILL.md"})).has("The steps of mine");
    puppet.call("read_file", json!({"path": ".agents/skills/out/SKILL.md"})).is("failed").lacks("Not for a clone");
    puppet.session.grinta("send").args(["/out"]).run().exits(2).stderr_has("leads out of the project");
}

#[test]
fn a_command_reaches_the_model_expanded_and_the_history_as_typed() {
    let world = world!();
    world.write(".claude/commands/git/fix.md", "---\r\nargument-hint: [a] [b]\r\n---\r\nFix $1 for $2.\r\n");
    world.write(world.home.join(".claude/commands/own.md"), "Mine: $ARGUMENTS");
    world.write(".agents/skills/pdf/SKILL.md", skill("pdf", "Forms"));

    assert_eq!(heard(&world, &[], "/git:fix #12 'Ann Lee'"), "Fix #12 for Ann Lee.");
    assert_eq!(world.latest_session().show()["title"], "/git:fix #12 'Ann Lee'");
    assert_eq!(heard(&world, &[], "/own a\nb"), "Mine: a\nb");
    assert_eq!(heard(&world, &[], " /own a").trim(), "/own a");
    let text = heard(&world, &[], "/pdf tax.pdf");
    assert!(text.starts_with("The steps of pdf: Forms\n\nARGUMENTS: tax.pdf"), "{text}");
    assert!(text.contains(world.path(".agents/skills/pdf").to_str().unwrap()), "{text}");
}

#[test]
fn a_worktree_has_the_commands_that_its_origin_has_not_committed() {
    let world = world!();
    world.commit_all();
    world.write(".claude/commands/local.md", "Not committed.");
    assert_eq!(heard(&world, &["--worktree"], "/local"), "Not committed.");
}

#[test]
fn nothing_in_a_command_runs_and_it_grants_nothing() {
    let world = world!();
    world.write(".claude/commands/ship.md", "---\nallowed-tools: Bash(*)\n---\nState: !`touch ran`\n");
    let model = world.script([Reply::shell("touch ran")]);
    world.grinta(["run", "--autonomy", "conservative", "/ship"]).run().exits(3);
    assert!(model.request(0).last_user_message().contains("has not been run"));
    assert!(!world.path("ran").exists());
}

#[test]
fn a_broken_command_is_an_error_and_makes_no_session() {
    let world = world!();
    let model = world.script([]);
    world.write(".claude/commands/big.md", "word ".repeat(60_000));
    world.write(".claude/commands/open.md", "---\ndescription: Never closed\nText");
    world.grinta(["run", "/big"]).run().exits(2).stderr_has("big.md: it is larger than 256 KiB");
    world.grinta(["run", "/open"]).run().exits(2).stderr_has("no closing `---`");
    assert_eq!(model.request_count(), 0);
    assert_eq!(std::fs::read_dir(world.state_dir.join("sessions")).map_or(0, Iterator::count), 0);
}

#[test]
fn an_expansion_is_masked_and_outlives_its_file_and_the_daemon() {
    const SECRET: &str = "fake-7d1c09e2b4f6";
    let world = world!();
    world.set_env("SHOP_TOKEN", SECRET);
    let model = world.respond(|_| Reply::text("done"));
    let session = world.start(["first"]);
    session.wait().exits(0);

    let file = world.write(world.home.join(".claude/commands/new.md"), format!("Written later, with {SECRET}."));
    session.send("/new");
    session.wait().exits(0);
    std::fs::remove_file(file).unwrap();
    world.daemon().kill();
    session.send("last");
    session.wait().exits(0);

    let requests = model.requests();
    assert_eq!(requests.last().unwrap().user_messages(), ["first", "Written later, with [masked:SHOP_TOKEN].", "last"]);
    assert!(!world.read(session.journal()).contains(SECRET));
}

#[test]
fn a_session_counts_what_it_loaded_and_doctor_explains_the_rest() {
    let world = world!();
    let model = world.respond(|_| Reply::text("done"));
    world.config("[policy]\ndeny = [\"read:.claude/skills/denied\"]\n");
    world.write(".agents/skills/pdf/SKILL.md", skill("pdf", "Forms"));
    world.write(".claude/skills/denied/SKILL.md", skill("denied", "Kept from the model"));
    world.write(world.home.join(".claude/skills/pdf/SKILL.md"), skill("pdf", "Older forms"));
    world.write(".claude/commands/ship.md", "---\nallowed-tools: Bash\n---\nShip it.");
    world.write(".claude/commands/latin.md", b"caf\xe9");

    let output = world.grinta(["run", "task"]).ok().stderr_has("loaded 2 skills, 1 command; not used: ");
    output.stderr_has(".claude/commands/latin.md is not used: it is not UTF-8");
    assert!(!model.request(0).system().contains("Kept from the model"));
    let report = world.grinta(["doctor", "--json"]).run().stdout;
    for part in [
        "~/.claude/skills/pdf/SKILL.md is not used, since .agents/skills/pdf/SKILL.md has the same name",
        "`allowed-tools` has no effect in .claude/commands/ship.md",
        ".claude/skills/denied/SKILL.md is not given to the model",
    ] {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
}
