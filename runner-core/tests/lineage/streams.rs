//! Starting payloads, and what comes out of them.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;

use runner_core::{Event, Exit, HEAD_BYTES, Io, STDERR_BYTES, Spawn, SpawnError, TAIL_BYTES};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::scene::*;

async fn run(scene: &Scene, spawn: Spawn) -> (String, Exit) {
    let (_lock, supervisor) = scene.open();
    let result = until_exit(&mut supervisor.spawn(spawn).await.unwrap()).await;
    supervisor.close(SHORT_GRACE).await.unwrap();
    result
}

const TERMINAL: Io = Io::Pty { rows: 24, cols: 80 };

crate::tests! {
    async fn a_command_gives_its_output_then_its_status_then_a_proof(scene) {
        let (_lock, supervisor) = scene.open();
        let spawn = scene.shell("a", "echo out; echo err >&2; cat; exit 3", Io::Output);
        let mut lineage = supervisor.spawn(spawn).await.unwrap();
        assert_eq!(until_exit(&mut lineage).await, ("out\nerr\n".to_owned(), Exit::Code(3)));
        assert!(lineage.is_empty());
        assert!(matches!(lineage.next().await, Some(Event::Empty(_))));
        assert_eq!(lineage.next().await, None);

        assert_eq!(scene.files("lineage-").len(), 1, "the result is held until it is acknowledged");
        let keeper = scene.keeper("a");
        lineage.acknowledge();
        assert!(scene.files("lineage-").is_empty() && scene.files("keeper-").is_empty());
        until("the keeper to go", || !is_alive(keeper)).await;
    }

    async fn a_killed_root_names_the_signal(scene) {
        let (_, exit) = run(&scene, scene.shell("a", "kill -KILL $$", Io::Output)).await;
        assert_eq!((exit.to_string().as_str(), exit.shell_code()), ("killed by SIGKILL", 137));
    }

    async fn the_payload_gets_what_it_was_given_and_nothing_of_the_daemons(scene) {
        nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGUSR1).thread_block().unwrap();
        let _leaked = nix::unistd::pipe().unwrap();
        let cwd = scene.root.join(OsString::from_vec(b"caf\xe9".to_vec()));
        fs::create_dir(&cwd).unwrap();
        let direct = |argv: &[&str]| Spawn {
            argv: argv.iter().map(Into::into).collect(),
            env: vec![("ONLY".into(), "this".into())],
            cwd: cwd.clone(),
            umask: 0o027,
            ..scene.shell("a", "", Io::Output)
        };
        assert_eq!(run(&scene, direct(&["env"])).await.0, "ONLY=this\n");
        assert_eq!(run(&scene, direct(&["ls", "/proc/self/fd"])).await.0, "0\n1\n2\n3\n");
        let (status, _) = run(&scene, direct(&["cat", "/proc/self/status"])).await;
        for line in ["Umask:\t0027", "SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000"] {
            assert!(status.contains(line), "{line} is not in {status}");
        }
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        assert_eq!(field("NSsid:"), field("NSpid:"));
        run(&scene, direct(&["touch", "here"])).await;
        assert!(cwd.join("here").exists());
    }

    async fn a_secret_reaches_neither_the_keepers_proc_files_nor_the_state_directory(scene) {
        let (_lock, supervisor) = scene.open();
        let mut spawn = scene.shell("a", "sleep 600 # hunter2", Io::Output);
        spawn.env.push(("TOKEN".into(), "hunter2".into()));
        supervisor.spawn(spawn).await.unwrap();
        let keeper = |file| format!("/proc/{}/{file}", scene.keeper("a")).into();
        for path in [keeper("cmdline"), keeper("environ"), scene.record("a").0] {
            assert!(!fs::read_to_string(&path).unwrap().contains("hunter2"), "{path:?}");
        }
        assert_eq!(fs::read_to_string(keeper("comm")).unwrap(), "grinta-keeper\n");
    }

    async fn a_program_is_looked_up_on_the_given_path(scene) {
        let tool = scene.root.join("tool");
        fs::write(&tool, "#!/bin/sh\necho found\n").unwrap();
        fs::set_permissions(&tool, fs::Permissions::from_mode(0o755)).unwrap();
        let env = vec![("PATH".into(), scene.root.clone().into())];
        let spawn = Spawn { argv: vec!["tool".into()], env, ..scene.shell("a", "", Io::Output) };
        assert_eq!(run(&scene, spawn).await.0, "found\n");
    }

    async fn each_failure_to_start_is_named_and_leaves_nothing(scene) {
        let (_lock, supervisor) = scene.open();
        let base = scene.shell("a", "", Io::Output);
        let running = |argv: &[&str]| Spawn { argv: argv.iter().map(Into::into).collect(), ..base.clone() };
        let failure = async |spawn| supervisor.spawn(spawn).await.err().unwrap();
        scene.touch("plain");

        assert!(matches!(failure(running(&["no-such-tool"])).await, SpawnError::NotFound { program } if program == "no-such-tool"));
        assert!(matches!(failure(running(&[])).await, SpawnError::NotFound { .. }));
        assert!(matches!(failure(running(&["./plain"])).await, SpawnError::Exec { .. }));
        assert!(matches!(failure(running(&["echo", "a\0b"])).await, SpawnError::Exec { .. }));
        assert!(failure(running(&["echo", &"x".repeat(200_000)])).await.to_string().contains("too long"));
        let lost = Spawn { cwd: scene.root.join("missing"), ..base.clone() };
        assert!(matches!(failure(lost).await, SpawnError::Directory { .. }));
        assert!(scene.files("lineage-").is_empty());
        assert_nothing_runs();

        supervisor.close(SHORT_GRACE).await.unwrap();
        assert!(matches!(failure(base.clone()).await, SpawnError::Closed));
    }

    async fn a_long_state_path_works(scene) {
        let scene = Scene::at(scene.root.join("d".repeat(200)));
        assert_eq!(run(&scene, scene.shell("a", "echo ok", Io::Output)).await.0, "ok\n");
    }

    async fn a_background_job_delays_no_exit_and_can_write_on(scene) {
        let (_lock, supervisor) = scene.open();
        let spawn = scene.shell("a", "(await go; echo later; exec sleep 600) & echo ok", Io::Output);
        let mut lineage = supervisor.spawn(spawn).await.unwrap();
        assert_eq!(until_exit(&mut lineage).await, ("ok\n".to_owned(), Exit::Code(0)));
        lineage.acknowledge();
        assert!(!lineage.is_empty());
        scene.touch("go");
        until_output(&mut lineage, "later").await;
        assert!(!lineage.stop(SHORT_GRACE).await.unwrap().stopped().is_empty());
        assert!(matches!(lineage.next().await, Some(Event::Empty(_))));
        assert_nothing_runs();
    }

    async fn unread_output_never_blocks_and_keeps_its_head_its_tail_and_the_count(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "echo first; head -c 8000000 /dev/zero; echo last
            (await go; head -c 4000000 /dev/zero) &";
        let mut lineage = supervisor.spawn(scene.shell("a", script, Io::Output)).await.unwrap();
        until("the exit", || lineage.exit().is_some()).await;
        scene.touch("go");
        until("the job's flood to end", || lineage.is_empty()).await;

        let (output, _) = until_exit(&mut lineage).await;
        let dropped = 8_000_011 - HEAD_BYTES - TAIL_BYTES;
        assert_eq!(output.replace('\0', ""), format!("first\n<{dropped}>last\n"));
        assert_eq!(lineage.next().await, Some(Event::Dropped(4_000_000 - TAIL_BYTES as u64)));
    }

    async fn protocol_pipes_lose_nothing_and_push_back(scene) {
        let (_lock, supervisor) = scene.open();
        let lineage = supervisor.spawn(scene.shell("a", "exec cat", Io::Protocol)).await.unwrap();
        let sent: Vec<u8> = (0..251).collect::<Vec<u8>>().repeat(20_000);
        let mut stdin = lineage.stdin();
        let copy = sent.clone();
        let writer = tokio::spawn(async move {
            stdin.write_all(&copy).await.unwrap();
            stdin.shutdown().await.unwrap();
        });
        let blocked = || fs::read_to_string(format!("/proc/{}/wchan", lineage.root_pid())).unwrap().contains("pipe_write");
        until("the server to block on its unread output", blocked).await;
        assert!(!writer.is_finished());

        let mut received = Vec::new();
        lineage.stdout().read_to_end(&mut received).await.unwrap();
        assert!(received == sent, "{} bytes came back", received.len());
    }

    async fn a_server_that_dies_ends_its_stream_and_leaves_its_stderr(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "sleep 600 <&- & echo hello; seq 20000 >&2; exit 1";
        let mut lineage = supervisor.spawn(scene.shell("a", script, Io::Protocol)).await.unwrap();
        let mut received = String::new();
        lineage.stdout().read_to_string(&mut received).await.unwrap();
        assert_eq!(received, "hello\n");
        assert_eq!(lineage.next().await, Some(Event::Exited(Exit::Code(1))));
        let stderr = lineage.stderr_tail();
        assert!(stderr.len() == STDERR_BYTES && stderr.ends_with(b"19999\n20000\n"));
        let error = lineage.write(&vec![0; 1 << 20]).await.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::BrokenPipe);
    }

    async fn a_terminal_has_a_size_takes_keys_and_can_be_resized(scene) {
        let (_lock, supervisor) = scene.open();
        let script = "stty size; read name </dev/tty; stty size; echo hello $name; exec cat";
        let mut lineage = supervisor.spawn(scene.shell("a", script, TERMINAL)).await.unwrap();
        until_output(&mut lineage, "24 80").await;
        lineage.resize(30, 100);
        lineage.write(b"you\r").await.unwrap();
        until_output(&mut lineage, "30 100\r\nhello you").await;
        assert_eq!(lineage.io(), Io::Pty { rows: 30, cols: 100 });
        lineage.write(b"\x03").await.unwrap();
        assert_eq!(until_exit(&mut lineage).await.1, Exit::Signal(libc::SIGINT));
    }

    async fn a_terminal_delivers_all_its_output_before_the_exit(scene) {
        let (output, _) = run(&scene, scene.shell("a", "seq 5000", TERMINAL)).await;
        assert_eq!(output, (1..=5000).map(|number| format!("{number}\r\n")).collect::<String>());
    }

    async fn a_terminal_program_that_ignores_term_is_hung_up_on(scene) {
        let (_lock, supervisor) = scene.open();
        let spawn = scene.shell("a", "trap '' TERM; echo prompt; exec cat", TERMINAL);
        let mut lineage = supervisor.spawn(spawn).await.unwrap();
        until_output(&mut lineage, "prompt").await;
        lineage.stop(ENDLESS_GRACE).await.unwrap();
        assert_nothing_runs();
    }
}
