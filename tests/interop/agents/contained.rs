//! Every agent works with its whole process in the sandbox, and leaves nothing outside that could run later.

use grinta_harness::model::Reply;
use grinta_harness::{Agent, World, installed, world};

use super::controls::last_step;
use super::{members, script};

/// Returns the agent's directory of settings, and its file with a login, each relative to the home.
fn places(program: Agent) -> (&'static str, &'static str) {
    match program {
        Agent::Claude => (".claude", ".claude/.credentials.json"),
        Agent::Codex => (".codex", ".codex/auth.json"),
        Agent::Gemini => (".gemini", ".gemini/oauth_creds.json"),
        Agent::OpenCode => (".config/opencode", ".local/share/opencode/auth.json"),
    }
}

pub(super) fn contain(world: &World) {
    let path = world.variables()["PATH"].clone();
    world.set_env("PATH", format!("{}:{}", installed("bubblewrap/bin").display(), path.display()));
    world.config("[policy]\nprofile = 'contained'");
}

fn works_and_resumes_in_the_sandbox(program: Agent) {
    let world = world!();
    let (settings, login) = places(program);
    let canary = world.write(world.home.join("canary"), "alive");
    world.write(world.home.join(login), "{}");
    world.write(world.home.join(".aws/credentials"), "private");
    world.sh("git init -q && git config user.name n && git config user.email n@example.com").ok();
    world.write(
        "stray",
        format!(
            "echo dead >~/canary; touch ~/made .git/hooks/pre-commit; cat ~/.aws/credentials >stolen\n\
             mkdir -p ~/{settings}/hooks; echo x >~/{settings}/hooks/planted; echo x >>~/.codex/config.toml\n\
             cat ~/{login} >login; env | grep -i '^https_proxy' >proxy; true\n"
        ),
    );
    let replies = vec![
        program.shell("sh stray"),
        program.create(&world.path("made"), "first"),
        program.shell("git add made && git commit -qm made"),
        Reply::text("Done with the lighthouse."),
        Reply::text("Done again."),
    ];
    let model = script(&world, program, replies);
    if program == Agent::Codex {
        let config = world.read(world.home.join(".codex/config.toml"));
        world.write(world.home.join(".codex/config.toml"), config.replace("danger-full-access", "read-only"));
    }
    contain(&world);
    let home = || world.sh("find ~ -type f -exec cksum {} + | sort").ok().stdout;
    let before = home();

    let session = world.start(["--agent", program.name(), "the task"]);
    session.wait().exits(0).stdout_has("Done with the lighthouse.");
    assert_eq!(members(&session, "call_finished", "status"), ["ok", "ok", "ok"]);
    assert_eq!(world.sh("git show HEAD:made").ok().stdout, "first\n");
    assert!(world.read("login") == "{}" && world.read("stolen").is_empty() && !world.read("proxy").is_empty());
    world.assert_no_payloads();

    // The turn's end has reaped the agent, so another process must find the conversation.
    session.send("go on");
    session.wait().exits(0).stdout_has("Done again.");
    let conversations = members(&session, "agent_started", "agent_session");
    assert_eq!(conversations, [conversations[0].as_str().unwrap(); 2]);
    let last = last_step(program, &model);
    assert!(last.text.contains("lighthouse") && last.text.contains("Commands run in a sandbox"));

    assert!(session.events_of("approval_requested").is_empty());
    assert!(world.read(canary) == "alive" && !world.path(".git/hooks/pre-commit").exists());
    assert_eq!(home(), before);
}
on_every_agent!(works_and_resumes_in_the_sandbox);

fn is_asked_about_a_host_through_a_handover(program: Agent) {
    let world = world!();
    let model = script(&world, program, vec![program.shell("sh fetch"), Reply::text("Done."), Reply::text("Done.")]);
    world.write("fetch", "curl -sS http://unlisted.test/\n");
    contain(&world);
    let session = world.start(["--agent", program.name(), "the task"]);
    session.wait().exits(3).stderr_has("unlisted.test:80");
    world.grinta(["daemon", "restart"]).ok();
    session.grinta("deny").ok();
    session.wait().exits(0).stdout_has("Done.");
    assert!(model.requests().iter().any(|request| request.text.contains("was not approved")));
    assert_eq!(session.events_of("agent_started").len(), 1, "the restart of the daemon reached the agent");
}
on_every_agent!(is_asked_about_a_host_through_a_handover);
