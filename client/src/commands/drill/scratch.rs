//! The drill's scratch workspace, recorded replies and daemon. None of the user's own are touched.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use grinta_proto::Endpoint;
use grinta_proto::v1::{Autonomy, CreateRequest, Environment, SessionOptions};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::connection::{Connection, cannot_run, daemon_program};
use crate::error::{Error, Result};

/// The name and content of each file in the drill's project.
const FILES: [(&str, &str); 4] = [
    ("add.sh", "echo $(($1 - $2))\n"),
    ("test.sh", "test \"$(sh add.sh 2 3)\" = 5 && echo 'test passed'\n"),
    // Both end by themselves in the end, in case the drill is killed.
    ("build.sh", "echo run >>build.runs\necho $$ >build.pid\nexec sleep 300\n"),
    (
        "server.sh",
        "echo $$ >server.pid\nwhile [ $((beats += 1)) -le 3000 ]; do echo beat >>server.log; sleep 0.1; done\n",
    ),
];

/// The call during which the daemon is killed. Its server leaves its parent and its terminal session.
const LONG_CALL: &str = "(setsid sh server.sh >/dev/null 2>&1 &); sh build.sh";

/// The programs that the project's scripts run, each with arguments that make it do nothing, and its usual package.
const PROGRAMS: [(&str, &[&str], &str); 3] =
    [("sh", &["-c", ":"], "dash"), ("sleep", &["0"], "coreutils"), ("setsid", &["sh", "-c", ":"], "util-linux")];

/// How often the drill looks for a file or a daemon that it waits for.
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A temporary directory with a small project, a state directory and the daemon that serves it.
pub struct Scratch {
    pub root: TempDir,
    pub workspace: PathBuf,
    endpoint: Endpoint,
    /// The whole environment of the drill's daemon and session.
    variables: HashMap<String, String>,
    daemon: Option<Child>,
}

impl Scratch {
    pub fn create() -> io::Result<Self> {
        let root = tempfile::Builder::new().prefix("grinta-drill-").tempdir()?;
        let home = root.path().canonicalize()?;
        let workspace = home.join("work");
        fs::create_dir(&workspace)?;
        for (name, content) in FILES {
            fs::write(workspace.join(name), content)?;
        }

        let call = |text, name, arguments| json!({"text": text, "calls": [{"name": name, "arguments": arguments}]});
        let replies = [
            json!({"grinta_replay": 1}),
            call("I'll start the server and build first.", "shell", json!({"command": LONG_CALL})),
            call("That was interrupted. I'll look at the code instead.", "read_file", json!({"path": "add.sh"})),
            call("It subtracts.", "edit_file", json!({"path": "add.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"})),
            call("Now the test.", "shell", json!({"command": "sh test.sh"})),
            json!({"text": "add.sh subtracted. It adds now, and the test passes."}),
        ];
        fs::write(home.join("replies.jsonl"), replies.map(|line| format!("{line}\n")).concat())?;

        // None of the user's keys or config reach the drill.
        let path = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
        let scratch = home.to_string_lossy().into_owned();
        let variables = [("PATH", path), ("HOME", scratch.clone()), ("XDG_RUNTIME_DIR", scratch)];
        let variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Ok(Self { endpoint: Endpoint::locate(Some(home.join("state")))?, root, workspace, variables, daemon: None })
    }

    /// Fails at once for a program that the scripts need and that cannot be run.
    pub async fn check_programs(&self) -> Result<()> {
        for (program, arguments, package) in PROGRAMS {
            let cause = match self.command(program).args(arguments).status().await {
                Ok(status) if status.success() => continue,
                Ok(status) => status.to_string(),
                Err(error) => error.to_string(),
            };
            let error = Error::new(format!("it needs `{program}`, which cannot be run: {cause}"));
            return Err(error.hint(format!("install {package}, or put `{program}` on the PATH")));
        }
        Ok(())
    }

    /// Returns the request that creates the drill's session.
    pub fn task(&self) -> CreateRequest {
        let options = SessionOptions {
            model: Some("replay/../replies.jsonl".to_owned()),
            autonomy: Autonomy::Full.into(),
            ..SessionOptions::default()
        };
        CreateRequest {
            workspace: self.workspace.to_string_lossy().into_owned(),
            environment: Some(Environment { variables: self.variables.clone(), umask: None }),
            options: Some(options),
            prompt: "Make the test pass.".to_owned(),
            ..CreateRequest::default()
        }
    }

    /// Starts a bare daemon, which nothing restarts.
    pub async fn start_daemon(&mut self) -> Result<Connection> {
        let program = daemon_program();
        let daemon =
            self.grintad(&program, "serve").kill_on_drop(true).spawn().map_err(|error| cannot_run(&program, &error))?;
        let daemon = self.daemon.insert(daemon);
        loop {
            if let Some(connection) = Connection::find(&self.endpoint).await? {
                return Ok(connection);
            }
            if let Ok(status) = tokio::time::timeout(POLL_INTERVAL, daemon.wait()).await {
                return Err(Error::new(format!("the daemon did not start ({})", status.map_err(Error::new)?)));
            }
        }
    }

    /// Kills the daemon with SIGKILL, and waits for it.
    pub async fn kill_daemon(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            let _ = daemon.kill().await;
        }
    }

    /// Stops whatever still runs, however far the drill got.
    pub async fn stop_everything(&mut self) {
        self.kill_daemon().await;
        let _ = self.grintad(&daemon_program(), "reap-lineage").status().await;
    }

    pub async fn test_passes(&self) -> bool {
        self.command("sh").arg("test.sh").status().await.is_ok_and(|status| status.success())
    }

    /// Starts a process that looks just like the session's build, but does not belong to the session.
    pub fn start_bystander(&self) -> Result<Child> {
        self.command("sleep")
            .arg("300")
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Error::new(format!("sleep: {error}")))
    }

    pub fn lines_in(&self, file: &str) -> usize {
        fs::read_to_string(self.workspace.join(file)).unwrap_or_default().lines().count()
    }

    pub async fn wait_for_lines(&self, file: &str, lines: usize) {
        while self.lines_in(file) < lines {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Waits until a script has written its pid to `file`, and returns it.
    pub async fn pid_in(&self, file: &str) -> i32 {
        self.wait_for_lines(file, 1).await;
        fs::read_to_string(self.workspace.join(file)).unwrap_or_default().trim().parse().unwrap_or_default()
    }

    fn grintad(&self, program: &Path, action: &str) -> Command {
        let mut command = self.command(program);
        command.arg(action).arg("--state-dir").arg(self.endpoint.state_dir());
        command
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.workspace);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}
