//! Pictures on their way to Grinta's own loop. `agents`, `agents/editor` and `tui` each have their own `pictures.rs`.

mod crashes;
mod fitting;
mod refusals;
mod window;

use std::io::Cursor;

use grinta_harness::model::{ModelServer, Protocol, Quirk, RED_SQUARE, Reply, Request};
use grinta_harness::{Puppet, Session, World, world};
use image::{DynamicImage, ImageFormat, RgbImage};
use serde_json::json;

/// Encodes a plain picture. Tests tell pictures apart by their widths.
fn plain(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    encoded(&RgbImage::from_pixel(width, height, [0, 0, 255].into()).into(), format)
}

fn encoded(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// Writes a picture of this width as `WIDTH.png` in the workspace.
fn draw(world: &World, width: u32) {
    world.write(format!("{width}.png"), plain(width, 8, ImageFormat::Png));
}

fn seen(request: &Request) -> Vec<DynamicImage> {
    request.pictures().iter().map(|bytes| image::load_from_memory(bytes).unwrap()).collect()
}

fn widths(request: &Request) -> Vec<u32> {
    seen(request).iter().map(DynamicImage::width).collect()
}

fn last_request(model: &ModelServer) -> std::sync::Arc<Request> {
    model.requests().pop().unwrap()
}

/// Returns all that the user has been told about pictures.
fn notices(session: &Session) -> Vec<String> {
    let notices = session.events_of("notice").into_iter().filter(|notice| notice["topic"] == "picture");
    notices.map(|notice| notice["text"].as_str().unwrap().to_owned()).collect()
}

/// Sends a message with these options, and waits for its turn to finish.
fn converse(session: &Session, arguments: &[&str]) {
    session.grinta("send").args(arguments).ok();
    session.wait().exits(0);
}

#[test]
fn each_protocol_shows_what_the_user_attaches_and_what_the_model_reads() {
    let mistral = (Protocol::Chat, "mistral/mock", "MISTRAL_API_KEY");
    let usual = Protocol::ALL.map(|protocol| (protocol, protocol.model(), protocol.key_variable()));
    for (protocol, name, key) in usual.into_iter().chain([mistral]) {
        let world = world!();
        let read = |path| json!({"path": path});
        let calls = Reply::call("read_file", read("12.png")).and_call("read_file", read("13.png")).and_shell("true");
        let model = ModelServer::start([calls, Reply::text("Seen."), Reply::text("Seen too.")]);
        if name == mistral.1 {
            model.imitate(Quirk::AlternatingRoles);
        }
        world.use_model(name, &model.url());
        world.set_env(key, "sk-test-0123456789abcdefghij");
        (10..=14).for_each(|width| draw(&world, width));

        world.grinta(["run", "--image", "10.png", "Is it like @11.png?"]).ok().stdout_has("Seen.");
        let session = world.latest_session();
        converse(&session, &["--image", "14.png", "And this?"]);

        let requests = model.requests();
        let shown: Vec<_> = requests.iter().map(|request| widths(request)).collect();
        assert_eq!(shown, [vec![10, 11], vec![10, 11, 12, 13], vec![10, 11, 12, 13, 14]], "{name}");
        assert!(requests[2].extends(&requests[1]) && requests[1].extends(&requests[0]), "{name}");
        assert_eq!(requests[1].protocol, protocol);
        assert_eq!(session.events_of("message_queued")[1]["pictures"][0]["name"], "14.png");
        assert!(!world.read(session.journal()).contains("iVBORw0KGgo"), "the journal holds a picture's bytes");
    }
}

#[test]
fn a_mention_attaches_only_what_the_model_could_read_and_says_what_it_leaves() {
    let world = world!();
    let model = world.respond(|_| Reply::text("Seen."));
    world.config("[policy]\ndeny = ['read:11.png']\n");
    (10..=11).for_each(|width| draw(&world, width));
    let outside = world.write(world.home.join("outside.png"), plain(12, 8, ImageFormat::Png));
    std::os::unix::fs::symlink(&outside, world.path("link.png")).unwrap();
    world.write("text.png", "words");

    let prompt = "See @10.png, @10.png, @11.png, @link.png, @text.png and @new.png.";
    let told = world.grinta(["run", prompt]).ok();
    told.stderr_has("11.png is not attached: a rule")
        .stderr_has("link.png is not attached: it is outside the workspace")
        .stderr_has("text.png is not attached: it is not a PNG")
        .stderr_has("new.png is not attached: new.png does not exist");
    assert_eq!(widths(&model.request(0)), [10]);
    assert!(model.request(0).last_user_message().ends_with(prompt));

    converse(&world.latest_session(), &["Now @gone.png and @10.png"]);
    assert_eq!(widths(&last_request(&model)), [10, 10]);
    assert!(notices(&world.latest_session())[4].starts_with("gone.png is not attached"));
}

#[test]
fn a_task_in_a_worktree_sees_a_screenshot_that_git_does_not_track() {
    let world = world!();
    let model = world.respond(|_| Reply::text("Seen."));
    world.commit_all();
    (10..=11).for_each(|width| draw(&world, width));
    for options in [&["--worktree"][..], &["--worktree", "--queue"]] {
        world.grinta(["run", "--image", "10.png", "Like @11.png"]).args(options).ok();
        assert_eq!(widths(&last_request(&model)), [10, 11], "{options:?}");
    }
}

#[test]
fn an_mcp_servers_pictures_are_shown_and_its_bad_ones_are_named() {
    let world = world!();
    let image = |data: &str| json!({"type": "image", "mimeType": "image/png", "data": data});
    let embedded =
        json!({"type": "resource", "resource": {"uri": "x:/a", "mimeType": "image/png", "blob": RED_SQUARE}});
    let content =
        [json!({"type": "text", "text": "The page."}), image(RED_SQUARE), image("AAAA"), image("?"), embedded];
    world.write("content.json", json!(content).to_string());
    let script = include_str!("../../fixtures/instruments/mcp.sh")
        .replace("say $$ ;;", r#"reply "{\"content\":$(cat content.json)}" ;;"#);
    world.write_program("server", &script);
    world.config("[mcp.fake]\ncommand = ['./server']\nwait_seconds = 60\nin_workspace = true\n");

    let puppet = Puppet::start(&world, []);
    puppet
        .ok("mcp__fake__pid", json!({}))
        .has("The page.\n[picture 1 of mcp__fake__pid, id ")
        .has("[picture 2 of mcp__fake__pid is not a PNG, JPEG, GIF or WebP picture")
        .has("[picture 3 of mcp__fake__pid is not valid Base64]");
    assert_eq!(widths(&last_request(&puppet.model)), [32, 32]);
}
