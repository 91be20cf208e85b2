//! What is stored for the user and for no one session: keys, logins, trust, lists of tools and drafts.

#[path = "../../e2e/mcp/tracker.rs"]
mod tracker;

use grinta_harness::model::{ModelServer, Reply};
use grinta_harness::{Terminal, World, wait_until};

use self::tracker::Tracker;
use super::{NO_EXPIRY, answer, replaying, scene};

const KEY: &str = "sk-stored-for-this-test";
const DRAFT: &str = "an unsent thought";

#[test]
fn keys_logins_trust_lists_of_tools_and_drafts_are_all_found() {
    scene("user-files", record, |world, _| {
        assert_eq!(world.grinta(["trust", "--show"]).json()["trusted"], true);
        assert_eq!(world.grinta(["mcp"]).json()["servers"][0]["login"], "logged_in");
        world.grinta(["secrets"]).ok().stdout_has("mcp-refresh-token");

        // The MCP server is gone, so its tools can come only from the list, which must look recent.
        world.sh("touch $GRINTA_STATE_DIR/mcp-tools/*").ok();
        let model = ModelServer::start([Reply::text("Done.")]).require_key(KEY);
        world.grinta(["run", "--model", "openai/mock", "--base-url", &model.url(), "A task"]).ok();
        assert!(model.request(0).tools().contains(&"mcp__tracker__whoami"));

        open_terminal_ui(world).wait_for(DRAFT);
    });
}

fn record(world: &World) {
    world.grinta(["auth", "openai"]).stdin(KEY).ok();
    world.write(".grinta.toml", "[policy]\nautonomy = 'full'\n");
    world.grinta(["trust", "--yes"]).ok();

    let tracker = Tracker::start();
    tracker.state().life_seconds = 3_000_000_000;
    world.config(&format!("{NO_EXPIRY}{}", tracker.config()));
    world.log_in("tracker").exits(0);
    world.grinta(["run", &replaying(world, "lists", &[answer("Done.")]), "A task"]).ok();

    let terminal = open_terminal_ui(world);
    terminal.send(format!("\x1b[200~{DRAFT}\x1b[201~"));
    wait_until("the draft", || world.sh("ls $GRINTA_STATE_DIR/drafts/*.json").run().code == 0);
}

fn open_terminal_ui(world: &World) -> Terminal {
    let terminal = world.grinta(["--model", "openai/mock"]).terminal(24, 80);
    terminal.wait_for("○ new · ");
    terminal
}
