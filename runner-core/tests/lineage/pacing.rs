//! Output that is held back for a reader that must not miss any.

use std::fs;

use runner_core::{Event, Io, Lineage, SpawnOptions, Supervisor, TAIL_BYTES};

use crate::scene::*;

const FLOOD_BYTES: usize = 4 * TAIL_BYTES;

/// Starts a paced payload that writes far more than a keeper holds, and waits until it is held back.
async fn held_flood(scene: &Scene, supervisor: &Supervisor) -> Lineage {
    let mut options = SpawnOptions::default();
    options.paced = true;
    let spawn = scene.shell("a", &format!("exec head -c {FLOOD_BYTES} /dev/zero"), Io::Output);
    let lineage = supervisor.spawn_with(spawn, options).await.unwrap();
    let waiting_in = format!("/proc/{}/wchan", lineage.root_pid());
    until("the payload to block", || fs::read_to_string(&waiting_in).unwrap().contains("pipe_write")).await;
    lineage
}

/// Reads at its own pace up to the exit, and returns how many bytes came.
async fn read_all(lineage: &mut Lineage) -> usize {
    let mut received = 0;
    loop {
        lineage.allow_output(Some(TAIL_BYTES as u64 / 2));
        // This blocks the runtime, so the keeper would overflow if it did not wait.
        std::thread::sleep(std::time::Duration::from_millis(2));
        match lineage.next().await {
            Some(Event::Output(bytes)) => received += bytes.len(),
            Some(Event::Exited(_)) => return received,
            other => panic!("{other:?} came after {received} bytes"),
        }
    }
}

crate::tests! {
    async fn a_slow_reader_misses_nothing(scene) {
        let (_lock, supervisor) = scene.open();
        let mut lineage = held_flood(&scene, &supervisor).await;
        assert_eq!(read_all(&mut lineage).await, FLOOD_BYTES);
    }

    async fn a_reader_can_let_the_output_run_free(scene) {
        let (_lock, supervisor) = scene.open();
        let lineage = held_flood(&scene, &supervisor).await;
        lineage.allow_output(None);
        lineage.emptied().await;
    }

    async fn the_next_daemon_takes_up_the_pace(scene) {
        let (lock, first) = scene.open();
        let lineage = held_flood(&scene, &first).await;
        lineage.allow_output(Some(1));
        first.detach().await;
        drop(lock);

        let (_lock, second) = scene.open();
        assert_eq!(read_all(&mut second.adopt(lineage.id()).await.unwrap()).await, FLOOD_BYTES);
    }

    async fn with_no_daemon_the_payload_goes_on_by_itself(scene) {
        let (_lock, supervisor) = scene.open();
        let lineage = held_flood(&scene, &supervisor).await;
        lineage.allow_output(Some(1));
        supervisor.detach().await;
        until("the payload to finish", || !is_alive(lineage.root_pid())).await;
    }
}
