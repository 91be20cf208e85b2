//! Who is a member and who is not. A bystander is never signalled, and causes no refusal.

use std::fs;
use std::process::{Command, Stdio};

use runner_core::{Io, Member};
use serde_json::{Value, json};

use crate::scene::*;

const JOB: &str = "a=echo $$ >root; exec sleep 600";

/// Starts an orphan outside any lineage, with `setup` before its command, and returns its pid.
async fn bystander(scene: &Scene, name: &str, setup: &str) -> u32 {
    let script = format!("{setup} sh -c 'echo $$ >{name}; exec sleep 600' &");
    let mut command = Command::new("bash");
    command.args(["-c", &script]).current_dir(&scene.root).stdout(Stdio::null()).stderr(Stdio::null());
    assert!(command.status().unwrap().success());
    scene.pid(name).await
}

async fn kill_daemon_and_keeper(scene: &Scene, daemon: u32) {
    let keeper = scene.keeper("a");
    murder(daemon).await;
    murder(keeper).await;
}

fn edit(scene: &Scene, change: impl FnOnce(&mut Value)) {
    let (path, mut record) = scene.record("a");
    change(&mut record);
    fs::write(path, record.to_string()).unwrap();
}

crate::tests! {
    async fn orphans_and_other_daemons_trees_are_left_alone(scene) {
        kill_daemon_and_keeper(&scene, scene.daemon(&[JOB])).await;
        let neighbour = Scene::at(scene.root.join("neighbour"));
        kill_daemon_and_keeper(&neighbour, neighbour.daemon(&[JOB])).await;
        let bystanders = [
            neighbour.pid("root").await,
            bystander(&scene, "orphan", "setsid").await,
            bystander(&scene, "same-session", "ulimit -x 5;").await,
        ];
        let root = scene.pid("root").await;

        let report = scene.reap();
        assert!(report.is_proof(), "{report:?}");
        assert_eq!(report.signalled.iter().map(|process| process.pid).collect::<Vec<_>>(), [root]);
        assert!(bystanders.into_iter().all(is_alive));
    }

    async fn a_recorded_pid_with_another_start_time_is_not_signalled(scene) {
        kill_daemon_and_keeper(&scene, scene.daemon(&[JOB])).await;
        murder(scene.pid("root").await).await;
        let stranger = bystander(&scene, "stranger", "setsid").await;
        edit(&scene, |record| {
            let reused = json!({"pid": stranger, "start_ticks": 1});
            record["keeper"] = reused.clone();
            record["root"] = reused.clone();
            record["members"] = json!([reused]);
        });
        let report = scene.reap();
        assert!(report.is_proof() && report.signalled.is_empty(), "{report:?}");
        assert!(is_alive(stranger) && scene.files("lineage-").is_empty());
    }

    async fn a_record_from_an_earlier_boot_is_retired_without_a_signal(scene) {
        kill_daemon_and_keeper(&scene, scene.daemon(&[JOB])).await;
        let root = scene.pid("root").await;
        scene.move_journal("id");
        let report = scene.reap();
        assert!(report.is_proof() && report.signalled.is_empty(), "{report:?}");
        assert!(is_alive(root) && scene.files("lineage-").is_empty());
    }

    async fn files_that_a_power_cut_emptied_cause_no_refusal(scene) {
        kill_daemon_and_keeper(&scene, scene.daemon(&[JOB])).await;
        scene.move_journal("id");
        for path in [scene.files("lineage-"), scene.files("writer-")].concat() {
            fs::write(path, "").unwrap();
        }
        assert!(scene.reap().is_proof());
        let (_lock, supervisor) = scene.open();
        assert!(!supervisor.has_lineages("a") && scene.files("lineage-").is_empty());
    }

    async fn a_sampled_member_is_found_although_it_changed_its_mark(scene) {
        let daemon = scene.daemon(&["a=ulimit -x 5; setsid sleep 600 & echo $! >job"]);
        let job = scene.pid("job").await;
        until("a sample", || scene.record("a").1["members"].to_string().contains(&format!(":{job},"))).await;
        kill_daemon_and_keeper(&scene, daemon).await;
        assert!(scene.reap().is_proof());
        assert_nothing_runs();
    }

    async fn an_unmarked_process_is_claimed_through_its_parent_or_its_session(scene) {
        let script = "a=await go; (ulimit -x 5; sleep 600 &); (ulimit -x 5; echo >ready; exec setsid sleep 600) & wait";
        kill_daemon_and_keeper(&scene, scene.daemon(&[script])).await;
        scene.touch("go");
        scene.line("ready").await;
        assert!(scene.reap().is_proof());
        assert_nothing_runs();
    }

    async fn a_stranger_that_samples_have_passed_over_is_cleared(scene) {
        let daemon = scene.daemon(&[JOB]);
        let stranger = bystander(&scene, "stranger", "ulimit -x 5; setsid").await;
        let stat = fs::read_to_string(format!("/proc/{stranger}/stat")).unwrap();
        let born: u64 = stat.split(' ').nth(21).unwrap().parse().unwrap();
        until("the samples to cover it", || scene.record("a").1["sampled_through"].as_u64() >= Some(born)).await;
        kill_daemon_and_keeper(&scene, daemon).await;
        assert!(scene.reap().is_proof() && is_alive(stranger));
    }

    async fn a_daemon_inside_a_lineage_reaps_its_own_and_is_reaped_with_the_outer(scene) {
        let inner = Scene::at(scene.root.join("inner"));
        let script = "a=role daemon $PWD/inner 'a=echo $$ >root; exec sleep 600' 'b=echo $$ >other; exec sleep 600' >up";
        let outer_daemon = scene.daemon(&[script]);
        scene.line("up").await;
        let root = inner.pid("root").await;
        let other = inner.pid("other").await;
        murder(runner_core::RunnerLock::daemon_pid(&inner.state()).unwrap()).await;
        murder(inner.keeper("a")).await;
        murder(inner.keeper("b")).await;

        let (_lock, supervisor) = inner.open();
        supervisor.reap("a", SHORT_GRACE).await.unwrap();
        assert!(!is_alive(root) && is_alive(other));
        kill_daemon_and_keeper(&scene, outer_daemon).await;
        assert!(scene.reap().is_proof());
        assert_nothing_runs();
    }

    async fn a_process_can_be_traced_to_its_owner(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "role enclosing $PWD >inside; setsid sleep 600 & echo $! >job";
        supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        assert_eq!(supervisor.owner_of(scene.pid("job").await).as_deref(), Some("a"));
        assert_eq!(supervisor.owner_of(std::process::id()), None);
        assert_eq!(scene.line("inside").await, r#"Some("a")"#);
        assert_eq!(runner_core::enclosing_owner(&scene.state()), None);
    }

    async fn members_form_a_tree_with_escaped_jobs_marked(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "sleep 601 & (setsid sleep 602 &); exec sleep 600";
        supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        supervisor.spawn(scene.shell("b", "exec sleep 603", Io::Output)).await.unwrap();
        let row = |member: &Member| format!("{} {} {}", member.depth, member.argv.join(" "), member.escaped);
        let expected = ["0 sleep 600 false", "1 sleep 601 false", "0 sleep 602 true"];
        let rows = async || supervisor.members(Some("a")).await.iter().map(row).collect::<Vec<_>>();
        while rows().await != expected {}
        assert!(supervisor.members(None).await.iter().filter(|member| member.resident_bytes > 0).count() == 4);

        murder(scene.keeper("a")).await;
        assert_eq!(rows().await, expected);
    }
}
