//! `grinta exec` runs a plain command in a supervised terminal.

use std::io::IsTerminal;
use std::path::PathBuf;

use grinta_proto::Endpoint;
use grinta_proto::v1::{Command, CreateRequest};

use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::options::{LimitArgs, SessionArgs};
use crate::{outcome, output, terminal};

/// Run any command in a supervised terminal
///
/// The command outlives this client and the daemon, and is never run a second time. When it ends,
/// whatever it left running is stopped and proved gone. Ctrl-\ detaches, as do a closed terminal and
/// SIGTERM; `grinta attach` comes back to the same screen.
///
/// It exits as the command did, or with 4 if the session is quarantined and 5 if the workspace is busy.
/// If output for a file or a pipe was lost, it says so, and exits with 1 rather than 0.
/// A command that fails for its limit on memory gives 1 too.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta exec -- make test
  grinta exec --detach --no-lease --name docs -- python3 -m http.server && grinta attach docs")]
pub struct Exec {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    argv: Vec<String>,
    /// Work in DIR instead of the current directory
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
    /// A name that stands for the session wherever its id does
    #[arg(long)]
    name: Option<String>,
    /// The command does not write, so other sessions may work here meanwhile
    #[arg(long)]
    no_lease: bool,
    /// If the command succeeds, leave its background jobs running
    #[arg(long)]
    keep_alive: bool,
    /// Stop the command and all that it started after this long, such as 90s, 20m or 2h, and exit with 1
    #[arg(long, value_name = "DURATION", value_parser = crate::options::parse_milliseconds)]
    max_time: Option<u64>,
    #[command(flatten)]
    limits: LimitArgs,
    /// Print the session's id and return at once
    #[arg(long)]
    detach: bool,
    /// With --detach, print the session as JSON
    #[arg(long, requires = "detach")]
    json: bool,
}

impl Exec {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let Self { argv, directory, name, no_lease, keep_alive, max_time, limits, detach, json } = self;
        let size = terminal::size().unwrap_or_default();
        let lossless = !detach && !std::io::stdout().is_terminal();
        let request = CreateRequest {
            command: Some(Command { argv, rows: size.rows, columns: size.columns, no_lease, lossless }),
            ..SessionArgs { directory, name, keep_alive, max_time, limits, ..SessionArgs::default() }
                .create_request()?
        };

        let connection = Connection::open(endpoint).await?;
        let created = connection.create(request).await?;
        output::notes(&created.notices);
        let session = created.session.unwrap_or_default();
        if detach {
            return outcome::report_detached(connection.status(), &session, json);
        }
        terminal::start(&connection, &session.id).await
    }
}
