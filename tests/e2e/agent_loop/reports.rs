//! `cost`, `doctor` and `export`.

use super::*;

#[test]
fn cost_counts_cached_tokens_apart_and_an_unknown_price_as_unknown() {
    let server = ModelServer::respond(|_| Reply::text("Done.").usage(1_000, 100_000, 200));
    let world = world_on(Protocol::Messages, &server, "");
    world.grinta(["run", "--name", "unlisted", "Go."]).ok();
    // The configured model's price is not another's.
    world.config("[model]\nprice = { input = 99, output = 99 }\n");
    world.grinta(["run", "--model", "anthropic/claude-haiku-4-5", "Go."]).ok();
    world.grinta(["daemon", "stop"]).ok();
    let report = world.grinta(["cost"]).json();
    assert_eq!(report["usage"], json!({"input": 2_000, "cache_read": 200_000, "cache_write": 0, "output": 400}));
    assert_eq!((&report["known_cost"], &report["unknown_sessions"]), (&json!(0.012), &json!(1)));
    let unlisted = world.grinta(["cost", "unlisted"]).ok().stdout_has("unknown").stderr_has("LiteLLM");
    assert!(!unlisted.stdout.contains('$'));
}

#[test]
fn doctor_names_each_failure_with_its_fix() {
    let server = ModelServer::respond(|_| Reply::text("OK")).require_key(KEY);
    let world = world_on(Protocol::Responses, &server, "");
    let check = |doctor: grinta_harness::Invocation, code, name: &str, status: &str, fix: &str| {
        let report = doctor.args(["--json"]).run().exits(code).json();
        let checks = report["checks"].as_array().unwrap();
        let found = checks.iter().find(|check| check["name"] == name).unwrap_or_else(|| panic!("{report:#}"));
        assert!(found["status"] == status && found["fix"].as_str().unwrap_or_default().contains(fix), "{found}");
        assert!(checks.iter().any(|check| check["name"] == "disk"), "one failure spares the other checks");
    };
    let doctor = || world.grinta(["doctor"]);
    check(doctor(), 0, "model", "ok", "");
    check(doctor().env("OPENAI_API_KEY", "wrong"), 1, "model", "failed", "check the key in OPENAI_API_KEY");
    check(doctor().env_remove("OPENAI_API_KEY"), 1, "model", "failed", "set OPENAI_API_KEY");
    check(doctor().env("PATH", "/nonexistent"), 0, "git", "warning", "install git");
    world.config("[guards]\ngrunding = false\n");
    check(doctor(), 1, "config", "failed", "");
}

#[test]
fn an_export_tells_the_session_and_can_be_replayed() {
    let command = "printf '```\\n# Not a heading\\n' | tee made";
    let server =
        ModelServer::start([Reply::text("Writing.").and_shell(command).reasoning("Hm."), Reply::text("Done.")]);
    let world = world_on(Protocol::Messages, &server, "");
    world.grinta(["run", "The task."]).ok();
    let session = world.latest_session();
    let export = |format| session.grinta("export").args(["--format", format]).ok();

    export("markdown")
        .stdout_has("## User\n\n> The task.")
        .stdout_has("````\n```\n# Not a heading\n")
        .stdout_has("> Done.");
    assert_eq!(export("jsonl").json_lines(), session.events());

    let other = world!();
    other.write("recording", export("replay").stdout);
    other.grinta(["doctor", "--model", "replay/recording"]).ok().stdout_has("is a recording");
    let replayed = other.start(["--model", "replay/recording", "Again."]);
    replayed.wait().exits(0).stdout_has("Done.");
    replayed.grinta("compact").run().exits(2).stderr_has("cannot be compacted");
    assert_eq!(other.read("made"), world.read("made"));
}
