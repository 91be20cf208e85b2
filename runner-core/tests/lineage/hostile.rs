//! Every hostile tree, under every loss. The kernel then says whether anything is left.

use runner_core::{Event, Io};

use crate::Test;
use crate::scene::*;

/// Each script creates `ready` once it has done its trick.
const TREES: &[(&str, &str)] = &[
    ("setsid", "setsid sh -c ': >ready; exec sleep 600' & wait"),
    ("double_fork", "( (nohup setsid sh -c ': >ready; exec sleep 600' <&- >&- 2>&- &) & ); exec sleep 600"),
    ("empty_environment", "env -i setsid sh -c ': >ready; exec env -i sleep 600' &"),
    ("deaf_to_term", "trap '' TERM HUP; setsid sleep 600 & : >ready; exec sleep 600"),
    ("stopped", "setsid sh -c 'kill -STOP $$' & until grep -q stopped /proc/$!/status; do :; done; : >ready"),
    ("stops_its_keeper", "kill -STOP $PPID; : >ready; exec sleep 600"),
    ("respawning", "trap '' TERM; : >ready; while :; do setsid sleep 600 & sleep 0.01; done"),
    ("forks_on_term", "trap 'setsid sleep 600 & exit' TERM; : >ready; sleep 600 & wait"),
    ("pid_hopping", "await go; role hopper"),
    ("zombie_with_a_thread", "role headless &"),
    ("misleading_name", r"ln -s $(command -v sleep) $'a) Z 1 (\n'; setsid ./a\)* 600 & : >ready"),
];

#[derive(Clone, Copy, Debug)]
enum Dead {
    Nobody,
    Keeper,
    Daemon,
    Both,
}

pub fn tests() -> Vec<Test> {
    let losses = [Dead::Nobody, Dead::Keeper, Dead::Daemon, Dead::Both];
    let test = |name, script, dead: Dead| {
        let name = format!("hostile::{name}::{dead:?}_dead").to_lowercase();
        Test::new(name, move |scene| check(scene, script, dead))
    };
    TREES.iter().flat_map(|&(name, script)| losses.map(|dead| test(name, script, dead))).collect()
}

async fn check(scene: Scene, script: &str, dead: Dead) {
    let trick = async || {
        scene.touch("go");
        until("the tree's trick", || scene.has("ready")).await;
    };
    let stopped = if let Dead::Nobody | Dead::Keeper = dead {
        let (_lock, supervisor) = scene.open();
        let mut lineage = supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        trick().await;
        if let Dead::Keeper = dead {
            murder(scene.keeper("a")).await;
            while lineage.next().await.unwrap() != Event::KeeperLost {}
        }
        lineage.stop(SHORT_GRACE).await.unwrap().stopped().to_vec()
    } else {
        // The trick comes after the deaths, so no sample can have seen it.
        murder(scene.daemon(&[&format!("a=await go; {script}")])).await;
        if let Dead::Both = dead {
            // The script would otherwise stop whoever adopts it.
            if script.contains("$PPID") {
                trick().await;
            }
            murder(scene.keeper("a")).await;
        }
        trick().await;
        let report = scene.reap();
        assert!(report.is_proof(), "{report:?}");
        report.signalled
    };
    assert_nothing_runs();
    assert!(!stopped.is_empty());
    assert!(scene.files("lineage-").is_empty());
}
