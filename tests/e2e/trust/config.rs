//! The config as people save it: it works, or the error names the file, the line and the cause.

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::world;
use grinta_proto::v1::trust_client::TrustClient;
use grinta_proto::v1::{Environment, SetDefaultRequest};

use super::verdict;

#[test]
fn a_mistake_is_named_with_its_line_and_never_means_no_rules() {
    let world = world!();
    let cases: [(&[u8], &str, &str); 13] = [
        (b"[policy]\n\nautonmy = 'full'", "config.toml:3: unknown key `autonmy`", "did you mean `autonomy`?"),
        (b"[polcy]\n", "config.toml:1: unknown key `polcy`", "did you mean `policy`?"),
        (b"autonomy = 'full'", "config.toml:1", "belongs under [policy]"),
        (b"model = 'openai/x'", "config.toml:1", "write [model]"),
        (b"[policy]\nautonomy = 'ful'", "config.toml:2: `autonomy`", "`conservative`, `balanced`, `full`"),
        (b"[policy]\ndeny = ['git push'\nask = []", "config.toml:3", "correct that line"),
        (b"[policy]\ndeny = ['read:[a']", "config.toml:2", "bad path pattern"),
        ("[policy]\nmode = “plan”".as_bytes(), "config.toml:2", "plain quotes"),
        (b"[model.price]\noutput = 1\ninput = inf", "config.toml:3: `input`: inf is not a finite", "plain number"),
        (b"[debugger.a]\ncommand = []\nlaunch.b = [nan]", "config.toml:3: `b`: nan is not a finite", "plain number"),
        (b"[model.price]\ninputs = 1", "config.toml:2: unknown key `inputs`", "did you mean `input`?"),
        (b"\nmcp.a = { comand = ['a'] }", "config.toml:2: unknown key `comand`", "did you mean `command`?"),
        (b"[policy]\n# caf\xe9", "config.toml:2: the file is not UTF-8", "save it as UTF-8"),
    ];
    for (text, cause, step) in cases {
        world.write(world.config_path(), text);
        world.grinta(["risk", "git push"]).run().exits(2).stderr_has(cause).stderr_has(step);
    }
}

#[test]
fn a_bom_crlf_a_tilde_and_a_trailing_slash_change_nothing() {
    let world = world!();
    let model = ModelServer::start([Reply::text("from the server")]).require_key("key-0123456789");
    let config = format!("\u{feff}[model]\r\nname = \"compatible/m\"\r\nbase_url = \"{}/\"\r\n", model.url());
    world.write(world.home.join("mine.toml"), config);
    world.set_env("GRINTA_CONFIG", "~/mine.toml");
    world.grinta(["run", "task"]).env("GRINTA_API_KEY", "key-0123456789\n").ok().stdout_has("from the server");

    world.write(world.home.join("replies"), "{\"grinta_replay\":1}\n{\"text\":\"from the recording\"}\n");
    world.write(world.home.join("mine.toml"), "[model]\nname = 'replay/~/replies'");
    world.grinta(["run", "task"]).ok().stdout_has("from the recording");
}

#[test]
fn a_named_config_is_found_from_the_callers_directory_and_must_exist() {
    let world = world!();
    world.set_env("GRINTA_CONFIG", "strict.toml");
    world.grinta(["risk", "ls"]).run().exits(2).stderr_has("strict.toml, which does not exist");
    world.write("strict.toml", "[policy]\nmode = 'plan'");
    assert_eq!(verdict(&world, &[], "make"), "ordinary refuse");
}

#[test]
fn setting_the_default_model_changes_only_its_key() {
    let world = world!();
    let _daemon = world.serve();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut trust = TrustClient::new(runtime.block_on(world.endpoint().connect()).unwrap());
    let environment =
        Environment { variables: [("HOME".into(), world.home.display().to_string())].into(), umask: None };
    for (before, after) in [
        ("", "[model]\nname = \"a/b\"\n"),
        ("# mine\r\n[tools]", "# mine\r\n[tools]\r\n[model]\r\nname = \"a/b\"\r\n"),
        ("\u{feff}[model] # x\n[tools]\n", "\u{feff}[model] # x\nname = \"a/b\"\n[tools]\n"),
        ("agent = 'codex'\nmodel.name = 'old' # why\n", "model.name = \"a/b\" # why\n"),
        ("[model]\nbase_url = 'http://old'\n# kept\n", "[model]\nname = \"a/b\"\n# kept\n"),
    ] {
        world.write(world.config_path(), before);
        let environment = Some(environment.clone());
        let model = Some("a/b".to_owned());
        runtime.block_on(trust.set_default(SetDefaultRequest { environment, model, ..Default::default() })).unwrap();
        assert_eq!(world.read(world.config_path()), after);
    }
}
