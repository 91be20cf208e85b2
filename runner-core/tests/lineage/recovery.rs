//! What one daemon, or one reaper, hands to the next.

use std::fs;

use runner_core::crash::{Point, VARIABLE};
use runner_core::{Exit, Fate, Io, LockError, ReapOptions, RunnerLock, reap_lineage};
use tokio::io::AsyncReadExt;

use crate::scene::*;

/// Leaves a root that ended with status 7, after its daemon had died.
async fn finished_unseen(scene: &Scene) {
    murder(scene.daemon(&["a=echo $$ >root; await go; echo result; exit 7"])).await;
    let root = scene.pid("root").await;
    scene.touch("go");
    until("the root to finish", || !is_alive(root)).await;
}

fn crash(scene: &Scene, role: &str, arguments: &[&str], point: Point) {
    let status = scene.role(role).args(arguments).env(VARIABLE, point.name()).status().unwrap();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&status), Some(libc::SIGKILL));
}

crate::tests! {
    async fn a_result_from_while_the_daemon_was_down_is_held_until_it_is_reaped(scene) {
        finished_unseen(&scene).await;
        for _daemon in 0..2 {
            let (_lock, supervisor) = scene.open();
            let held = supervisor.collect("a").await.remove(0);
            assert_eq!((held.label.as_str(), held.fate), ("call of a", Fate::Exited(Exit::Code(7))));
            assert_eq!(held.output.unwrap().head, b"result\n");
        }
        let (_lock, supervisor) = scene.open();
        assert!(supervisor.reap("a", SHORT_GRACE).await.unwrap().stopped().is_empty());
        assert!(supervisor.inherited().is_empty());
        assert_eq!(scene.files("").len(), 1, "only this daemon's marker is left");
        assert_nothing_runs();
    }

    async fn a_running_command_gives_its_output_so_far(scene) {
        murder(scene.daemon(&["a=await go; head -c 3000000 /dev/zero; echo so far; echo >ready; exec sleep 600"])).await;
        scene.touch("go");
        scene.line("ready").await;
        let (_lock, supervisor) = scene.open();
        let held = supervisor.collect("a").await.remove(0);
        let output = held.output.unwrap();
        assert_eq!(held.fate, Fate::Running);
        assert!(output.tail.ends_with(b"so far\n"));
        assert_eq!((output.head.len() + output.tail.len()) as u64 + output.dropped, 3_000_007);

        murder(scene.keeper("a")).await;
        assert_eq!(supervisor.collect("a").await[0].fate, Fate::Unknown);
    }

    async fn a_receipt_repeats_the_answer_and_keeps_the_status_for_the_next_daemon(scene) {
        finished_unseen(&scene).await;
        let first = scene.reap();
        let second = scene.reap();
        assert!(first.is_proof() && second.is_proof());
        assert_eq!((first.exits[0].exit, &first.exits), (Exit::Code(7), &second.exits));
        assert_nothing_runs();

        let (_lock, supervisor) = scene.open();
        assert_eq!(supervisor.collect("a").await[0].fate, Fate::Exited(Exit::Code(7)));
        supervisor.reap("a", SHORT_GRACE).await.unwrap();
        assert!(scene.files("receipt-").is_empty());
    }

    async fn an_exit_that_the_reaper_caused_is_not_a_result(scene) {
        murder(scene.daemon(&["a=exec sleep 600"])).await;
        let report = scene.reap();
        assert!(report.is_proof() && report.exits.is_empty());
    }

    async fn closing_stops_everything_and_leaves_a_receipt(scene) {
        let (lock, supervisor) = scene.open();
        for owner in ["a", "b"] {
            supervisor.spawn(scene.shell(owner, "exec sleep 600", Io::Output)).await.unwrap();
        }
        assert_eq!(supervisor.close(ENDLESS_GRACE).await.unwrap().stopped().len(), 2);
        assert_nothing_runs();
        drop(lock);
        assert!(scene.reap().is_proof());
    }

    async fn the_grace_lets_a_command_clean_up_even_if_it_was_stopped(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "trap 'sleep 0.05 && echo cleaned; exit 0' TERM; kill -STOP $$";
        let mut lineage = supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        let status = format!("/proc/{}/status", lineage.root_pid());
        until("it to stop itself", || fs::read_to_string(&status).unwrap().contains("stopped")).await;
        lineage.stop(ENDLESS_GRACE).await.unwrap();
        assert_eq!(until_exit(&mut lineage).await, ("cleaned\n".to_owned(), Exit::Code(0)));
    }

    async fn one_stuck_owner_delays_no_other(scene) {
        murder(scene.daemon(&["a=trap 'echo >warned' TERM; echo >ready; while :; do sleep 600 & wait; done", "b=exec sleep 600"])).await;
        scene.line("ready").await;
        let (_lock, supervisor) = scene.open();
        let stuck = tokio::spawn({
            let supervisor = supervisor.clone();
            async move { supervisor.reap("a", ENDLESS_GRACE).await }
        });
        scene.line("warned").await;
        supervisor.reap("b", ENDLESS_GRACE).await.unwrap();
        assert!(!stuck.is_finished());
    }

    async fn a_runner_pid_limits_the_reaper_to_that_daemons_records(scene) {
        let first = scene.daemon(&["a=echo $$ >first; exec sleep 600"]);
        murder(first).await;
        murder(scene.daemon(&["b=echo $$ >second; exec sleep 600"])).await;
        let roots = [scene.pid("first").await, scene.pid("second").await];
        assert!(reap_lineage(&ReapOptions { runner_pid: Some(first), ..scene.reap_options() }).is_proof());
        assert_eq!(roots.map(is_alive), [false, true]);
    }

    async fn an_adopted_terminal_keeps_its_output_its_size_and_its_status(scene) {
        let (lock, first) = scene.open();
        let spawn = scene.shell("a", "echo before; read word; echo got $word; exit 4", Io::Pty { rows: 24, cols: 80 });
        let mut lineage = first.spawn(spawn).await.unwrap();
        until_output(&mut lineage, "before").await;
        lineage.resize(10, 40);
        first.detach().await;
        drop(lock);

        let (_lock, second) = scene.open();
        let mut lineage = second.adopt(second.inherited()["a"][0].id).await.unwrap();
        assert_eq!(lineage.io(), Io::Pty { rows: 10, cols: 40 });
        lineage.write(b"it\r").await.unwrap();
        assert_eq!(until_exit(&mut lineage).await, ("before\r\nit\r\ngot it\r\n".to_owned(), Exit::Code(4)));
        assert_eq!(scene.files("writer-").len(), 1);
    }

    async fn an_adopted_server_is_read_again_from_the_kept_offset(scene) {
        let (lock, first) = scene.open();
        let lineage = first.spawn(scene.shell("a", "exec cat", Io::Protocol)).await.unwrap();
        lineage.keep_stdout_from(0);
        lineage.write(b"one two ").await.unwrap();
        lineage.stdout().read_exact(&mut [0; 8]).await.unwrap();
        lineage.keep_stdout_from(4);
        lineage.write(b"three").await.unwrap();
        first.detach().await;
        drop(lock);

        let (_lock, second) = scene.open();
        let mut stdout = second.adopt(lineage.id()).await.unwrap().stdout();
        assert_eq!(stdout.offset(), 4);
        let mut rest = [0; 9];
        stdout.read_exact(&mut rest).await.unwrap();
        assert_eq!(&rest, b"two three");
    }

    async fn a_keeper_that_cannot_be_reached_is_reaped_by_the_mark(scene) {
        murder(scene.daemon(&["a=exec sleep 600"])).await;
        fs::remove_file(&scene.files("keeper-")[0]).unwrap();
        assert!(scene.reap().is_proof());
        assert_nothing_runs();
    }

    async fn an_unrecorded_payload_never_runs(scene) {
        for _ in 0..5 {
            crash(&scene, "daemon", &["a=: >ran"], Point::KeeperStarted);
        }
        until("the keepers to leave", || !has_children()).await;
        assert!(!scene.has("ran") && scene.files("keeper-").is_empty());
    }

    async fn a_recorded_payload_that_was_never_started_says_so(scene) {
        crash(&scene, "daemon", &["a=: >ran"], Point::LineageRecorded);
        let (_lock, supervisor) = scene.open();
        assert_eq!(supervisor.collect("a").await[0].fate, Fate::NeverStarted);
        supervisor.reap("a", SHORT_GRACE).await.unwrap();
        assert!(!scene.has("ran"));
        assert_nothing_runs();
    }

    async fn a_killed_reaper_can_be_run_again(scene) {
        murder(scene.daemon(&["a=echo $$ >root; exit 7", "b=echo >ready; exec sleep 600"])).await;
        let root = scene.pid("root").await;
        until("the root to finish", || !is_alive(root)).await;
        scene.line("ready").await;
        crash(&scene, "reaper", &[], Point::ReaperSignalled);
        crash(&scene, "reaper", &[], Point::ReceiptWritten);
        let report = scene.reap();
        assert!(report.is_proof());
        assert_eq!(report.exits.iter().map(|kept| kept.exit).collect::<Vec<_>>(), [Exit::Code(7)]);
        assert_nothing_runs();
    }

    async fn a_starting_daemon_waits_for_a_reaper_and_names_another_daemon(scene) {
        let daemon = scene.daemon(&["a=trap 'echo >warned; await go; exit' TERM; echo >ready; sleep 600 & wait"]);
        assert!(matches!(RunnerLock::acquire(&scene.state()), Err(LockError::Held { pid }) if pid == Some(daemon)));
        scene.line("ready").await;
        murder(daemon).await;

        let mut reaper = scene.role("reaper").spawn().unwrap();
        scene.line("warned").await;
        let starting = std::thread::spawn({
            let scene = scene.clone();
            move || (RunnerLock::acquire(&scene.state()).unwrap(), scene.files("receipt-").len())
        });
        scene.touch("go");
        assert_eq!(starting.join().unwrap().1, 1, "the reaper had finished");
        reaper.wait().unwrap();
    }
}
