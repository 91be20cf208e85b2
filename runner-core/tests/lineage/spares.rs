//! The nursery and its spare keeper.

use runner_core::{Exit, Io, Supervisor};

use crate::scene::*;

async fn echo(scene: &Scene, supervisor: &Supervisor) {
    let mut lineage = supervisor.spawn(scene.shell("a", "echo ok", Io::Output)).await.unwrap();
    assert_eq!(until_exit(&mut lineage).await, ("ok\n".to_owned(), Exit::Code(0)));
    lineage.stop(SHORT_GRACE).await.unwrap();
}

async fn named(wanted: &str) -> u32 {
    let find = || descendants(std::process::id()).into_iter().find(|(_, name)| name == wanted);
    until(wanted, || find().is_some()).await;
    find().unwrap().0
}

crate::tests! {
    async fn the_spare_becomes_the_next_keeper(scene) {
        let (_lock, supervisor) = scene.open();
        echo(&scene, &supervisor).await;
        let spare = named("grinta-spare").await;
        supervisor.spawn(scene.shell("b", "sleep 600", Io::Output)).await.unwrap();
        assert_eq!(scene.keeper("b"), spare);
    }

    async fn a_command_runs_after_the_spare_or_the_nursery_was_killed(scene) {
        let (_lock, supervisor) = scene.open();
        for victims in [&["grinta-spare"][..], &["grinta-nursery"], &["grinta-nursery", "grinta-spare"]] {
            echo(&scene, &supervisor).await;
            named("grinta-spare").await;
            for victim in victims {
                murder(named(victim).await).await;
            }
            echo(&scene, &supervisor).await;
            echo(&scene, &supervisor).await;
        }
    }

    async fn a_stopped_nursery_and_its_stopped_spare_are_continued_and_not_replaced(scene) {
        let (_lock, supervisor) = scene.open();
        echo(&scene, &supervisor).await;
        freeze(named("grinta-spare").await).await;
        let nursery = named("grinta-nursery").await;
        freeze(nursery).await;
        echo(&scene, &supervisor).await;
        echo(&scene, &supervisor).await;

        let spare = named("grinta-spare").await;
        assert!(descendants(nursery).iter().any(|(pid, _)| *pid == spare));
    }

    async fn a_keeper_that_is_stopped_while_its_command_runs_still_reports_the_exit(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "await go; kill -STOP $PPID; echo late";
        let mut lineage = supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        scene.touch("go");
        assert_eq!(until_exit(&mut lineage).await, ("late\n".to_owned(), Exit::Code(0)));
    }

    async fn both_end_with_the_supervisor_even_if_they_are_stopped(scene) {
        let (_lock, supervisor) = scene.open();
        echo(&scene, &supervisor).await;
        freeze(named("grinta-spare").await).await;
        freeze(named("grinta-nursery").await).await;
        supervisor.close(SHORT_GRACE).await.unwrap();
        until("the end of both", || !has_children()).await;
    }

    async fn both_end_after_a_daemon_is_killed_even_if_they_are_stopped(scene) {
        let daemon = scene.daemon(&["a=sleep 600"]);
        freeze(named("grinta-spare").await).await;
        freeze(named("grinta-nursery").await).await;
        murder(daemon).await;
        assert!(scene.reap().is_proof());
        until("the end of both", || !has_children()).await;
    }

    async fn a_keeper_outlives_the_nursery(scene) {
        let (_lock, supervisor) = scene.open();
        let mut lineage = supervisor.spawn(scene.shell("a", "await go; echo late", Io::Output)).await.unwrap();
        named("grinta-spare").await;
        murder(named("grinta-nursery").await).await;
        scene.touch("go");
        assert_eq!(until_exit(&mut lineage).await, ("late\n".to_owned(), Exit::Code(0)));
    }

    async fn both_end_with_the_supervisor(scene) {
        let (_lock, supervisor) = scene.open();
        echo(&scene, &supervisor).await;
        named("grinta-spare").await;
        supervisor.close(SHORT_GRACE).await.unwrap();
        until("the end of both", || !has_children()).await;
    }

    async fn both_end_after_a_daemon_is_killed_and_reaped(scene) {
        murder(scene.daemon(&["a=sleep 600"])).await;
        assert!(scene.reap().is_proof());
        until("the end of both", || !has_children()).await;
    }
}
