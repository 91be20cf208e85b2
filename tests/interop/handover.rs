//! Many upgrades while many sessions work.

use std::fs;

use grinta_harness::model::Reply;
use grinta_harness::{wait_until, world};

const SESSIONS: usize = 12;
const RESTARTS: usize = 6;

#[test]
fn under_load_every_command_runs_once_and_delivers_its_result() {
    let mut world = world!();
    // A copy, so that the program can be replaced as a package manager would.
    let installed = world.root().join("bin");
    let built = world.grintad.clone();
    fs::create_dir(&installed).unwrap();
    world.program("cp").args([&world.grinta, &built, &installed]).ok();
    world.grinta = installed.join("grinta");
    world.grintad = installed.join("grintad");
    let enough = world.root().join("enough");
    let _model = world.respond({
        let enough = enough.clone();
        move |request| match request.step() {
            _ if enough.exists() => Reply::text("done"),
            step => Reply::shell(format!("sleep 0.0{}; echo {step} | tee -a steps", step % 10)),
        }
    });
    let directories: Vec<_> = (0..SESSIONS).map(|number| format!("project-{number}")).collect();
    let start = |directory: &String| {
        world.write(format!("{directory}/steps"), "");
        world.start(["-C", directory, "a task"])
    };
    let sessions: Vec<_> = directories.iter().map(start).collect();
    let steps =
        |directory: &String| world.read(format!("{directory}/steps")).lines().map(str::to_owned).collect::<Vec<_>>();

    for _ in 0..RESTARTS {
        let before: Vec<_> = directories.iter().map(|directory| steps(directory).len()).collect();
        wait_until("a step of each", || directories.iter().zip(&before).all(|(one, count)| steps(one).len() > *count));
        world.program("install").args([&built, &world.grintad]).ok();
        world.grinta(["daemon", "restart"]).ok();
    }
    fs::write(enough, "").unwrap();

    for (session, directory) in sessions.iter().zip(&directories) {
        session.wait().exits(0);
        let ran = steps(directory);
        assert!(
            ran.len() >= RESTARTS && ran.iter().cloned().eq((0..ran.len()).map(|step| step.to_string())),
            "{ran:?}"
        );
        let results = session.events_of("call_finished");
        let delivered: Vec<_> = results.iter().map(|result| result["output"].as_str().unwrap().to_owned()).collect();
        assert_eq!(delivered, ran.iter().map(|step| format!("{step}\n[exit code 0]")).collect::<Vec<_>>());
        assert!(session.events_of("runner_lost").is_empty() && session.show()["attempt"] == 1);
    }
    world.assert_no_payloads();
}
