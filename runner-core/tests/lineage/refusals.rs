//! Each reason for refusing a proof, with what was and was not signalled on the way to it.

use std::fs;
use std::time::Duration;

use runner_core::{ReapOptions, Reason, Report, reap_lineage};
use serde_json::json;

use crate::scene::*;

const JOB: &str = "a=echo $$ >root; exec sleep 600";

/// Leaves one recorded, running job whose daemon is dead, and returns its pid.
async fn orphaned(scene: &Scene) -> u32 {
    murder(scene.daemon(&[JOB])).await;
    scene.pid("root").await
}

#[track_caller]
fn assert_refused_untouched(report: &Report, reason: Reason, pid: u32) {
    assert_eq!((report.verified, report.reason), (false, Some(reason)), "{report:?}");
    assert!(report.signalled.is_empty() && is_alive(pid) && !report.is_proof());
}

crate::tests! {
    async fn a_living_daemon_is_runner_alive(scene) {
        let daemon = scene.daemon(&[JOB]);
        let report = scene.reap();
        assert_refused_untouched(&report, Reason::RunnerAlive, scene.pid("root").await);
        assert!(report.detail.unwrap().contains(&daemon.to_string()));
    }

    async fn a_directory_that_no_daemon_used_is_journal_unavailable(scene) {
        assert_eq!(scene.reap().reason, Some(Reason::JournalUnavailable));
        fs::create_dir(scene.state()).unwrap();
        assert_eq!(scene.reap().reason, Some(Reason::JournalUnavailable));
        assert_eq!(fs::read_dir(scene.state()).unwrap().count(), 0);
    }

    async fn with_no_marker_only_a_daemon_that_reaches_the_keeper_has_proof(scene) {
        murder(scene.daemon(&[JOB, "b=echo $$ >other; exec sleep 600"])).await;
        let root = scene.pid("root").await;
        let other = scene.pid("other").await;
        fs::remove_file(&scene.files("writer-")[0]).unwrap();
        assert_refused_untouched(&scene.reap(), Reason::JournalUnavailable, root);

        murder(scene.keeper("b")).await;
        let (_lock, supervisor) = scene.open();
        supervisor.reap("a", SHORT_GRACE).await.unwrap();
        assert_eq!(supervisor.reap("b", SHORT_GRACE).await.unwrap_err().reason, Reason::JournalUnavailable);
        assert!(!is_alive(root) && is_alive(other));
        assert!(supervisor.force("b", SHORT_GRACE).await.is_some());
        assert_nothing_runs();
    }

    async fn a_failed_write_withdraws_the_marker_until_the_record_is_whole_again(scene) {
        scene.daemon(&["a=await go; sleep 600 & wait"]);
        let name = scene.record("a").0.file_name().unwrap().to_str().unwrap().to_owned();
        let obstacle = scene.state().join(format!("process-lineage/draft-{name}.tmp"));
        until("the obstacle to be in place", || fs::create_dir(&obstacle).is_ok()).await;
        scene.touch("go");
        until("the marker to go", || scene.files("writer-").is_empty()).await;
        fs::remove_dir(obstacle).unwrap();
        until("the marker to return", || scene.files("writer-").len() == 1).await;
    }

    async fn a_malformed_inconsistent_or_newer_record_is_journal_unreadable(scene) {
        let root = orphaned(&scene).await;
        let (path, record) = scene.record("a");
        let with = |field: &str, value| {
            let mut record = record.clone();
            record[field] = value;
            record.to_string()
        };
        for damaged in [
            String::new(),
            record.to_string()[..40].to_owned(),
            "{}".to_owned(),
            with("schema", json!(2)),
            with("owner", json!("b")),
            with("mark", json!({"limit": u64::MAX, "unique": true})),
            with("members", json!([{"pid": 1, "start_ticks": 0}])),
        ] {
            fs::write(&path, damaged).unwrap();
            assert_refused_untouched(&scene.reap(), Reason::JournalUnreadable, root);
        }
        let (_lock, supervisor) = scene.open();
        assert!(supervisor.reap("a", SHORT_GRACE).await.is_err());
        fs::write(&path, record.to_string()).unwrap();
        supervisor.reap("a", SHORT_GRACE).await.unwrap();
        assert_nothing_runs();
    }

    async fn a_damaged_record_holds_up_only_its_owner_and_can_be_overridden(scene) {
        murder(scene.daemon(&[JOB, "b=exec sleep 600"])).await;
        fs::write(scene.record("a").0, "garbage").unwrap();
        let (_lock, supervisor) = scene.open();
        supervisor.reap("b", SHORT_GRACE).await.unwrap();
        assert!(supervisor.has_lineages("a") && !supervisor.has_lineages("b"));
        assert_eq!(supervisor.force("a", SHORT_GRACE).await.unwrap().reason, Reason::JournalUnreadable);
        assert!(!supervisor.has_lineages("a"));
        assert_eq!(fs::read(&scene.files("damaged-")[0]).unwrap(), b"garbage");
        assert_nothing_runs();
    }

    async fn another_machines_records_prove_nothing(scene) {
        let root = orphaned(&scene).await;
        scene.move_journal("machine");
        assert_refused_untouched(&scene.reap(), Reason::ProcessTableUnreadable, root);
        let (_lock, supervisor) = scene.open();
        assert_eq!(supervisor.reap("a", SHORT_GRACE).await.unwrap_err().reason, Reason::ProcessTableUnreadable);
    }

    async fn another_namespace_proves_nothing_while_its_keeper_holds_the_lock(scene) {
        let root = orphaned(&scene).await;
        let (path, mut record) = scene.record("a");
        record["host"]["pid_namespace"] = json!(1);
        fs::write(path, record.to_string()).unwrap();
        assert_refused_untouched(&scene.reap(), Reason::ProcessTableUnreadable, root);
        murder(scene.keeper("a")).await;
        assert!(scene.reap().is_proof());
        assert_nothing_runs();
    }

    async fn a_survivor_at_the_deadline_is_processes_remain(scene) {
        murder(scene.daemon(&["a=trap '' TERM; echo $$ >root; exec sleep 600"])).await;
        let root = scene.pid("root").await;
        let report = reap_lineage(&ReapOptions { grace: ENDLESS_GRACE, deadline: Duration::ZERO, ..scene.reap_options() });
        assert_eq!((report.reason, report.remaining[0].pid), (Some(Reason::ProcessesRemain), root));
        assert!(scene.reap().is_proof());
    }

    async fn a_reaper_inside_the_lineage_refuses(scene) {
        murder(scene.daemon(&["a=echo $$ >root; await go; role reaper $PWD >report; exec sleep 600"])).await;
        scene.touch("go");
        let report = serde_json::from_str(&scene.line("report").await).unwrap();
        assert_refused_untouched(&report, Reason::ProcessesRemain, scene.pid("root").await);
    }

    async fn an_orphan_that_is_neither_claimed_nor_cleared_is_not_signalled_and_not_ignored(scene) {
        let script = "a=await go; (ulimit -x 5; setsid sh -c 'echo $$ >orphan; exec sleep 600' &); echo $$ >root; exec sleep 600";
        murder(scene.daemon(&[script])).await;
        murder(scene.keeper("a")).await;
        scene.touch("go");
        let orphan = scene.pid("orphan").await;
        let root = scene.pid("root").await;

        let report = scene.reap();
        assert_eq!(report.reason, Some(Reason::UnattributedOrphan), "{report:?}");
        assert_eq!(report.remaining.iter().map(|process| process.pid).collect::<Vec<_>>(), [orphan]);
        assert!(is_alive(orphan) && !is_alive(root));
        murder(orphan).await;
        assert!(scene.reap().is_proof());
    }

    async fn a_dry_run_lists_and_changes_nothing(scene) {
        let root = orphaned(&scene).await;
        let before = scene.files("");
        for _keeper_alive in [true, false] {
            let report = reap_lineage(&ReapOptions { dry_run: true, ..scene.reap_options() });
            assert_eq!(report.signalled.iter().map(|process| process.pid).collect::<Vec<_>>(), [root]);
            assert!(!report.verified && is_alive(root));
            assert_eq!(scene.files(""), before);
            murder(scene.keeper("a")).await;
        }
    }

    async fn a_report_that_is_newer_or_contradicts_itself_is_no_proof(scene) {
        orphaned(&scene).await;
        let report = scene.reap();
        assert!(report.is_proof());
        assert!(!Report { schema: 2, ..report.clone() }.is_proof());
        assert!(!Report { reason: Some(Reason::ProcessesRemain), ..report.clone() }.is_proof());
        assert!(!Report { remaining: report.signalled.clone(), ..report }.is_proof());
    }
}
