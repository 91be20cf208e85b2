//! `grinta mcp` lists the MCP servers, and logs in and out at them.

mod browser;
mod landing;

use std::path::PathBuf;
use std::time::Duration;

use futures::channel::mpsc;
use grinta_proto::Endpoint;
use grinta_proto::v1::{ListMcpServersRequest, ListMcpServersResponse, McpLoginRequest, McpLoginState, McpTarget};

use self::landing::Listener;
use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};
use crate::{environment, text};

/// A login that the person has not ended by then is given up.
const LOGIN_WAIT: Duration = Duration::from_secs(600);

/// List the MCP servers, or log in or out at one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta mcp
  grinta mcp login tracker
  grinta mcp logout tracker")]
pub struct Mcp {
    /// What to do at SERVER
    #[arg(requires = "server")]
    action: Option<Action>,
    /// A name under [mcp] in the config, or a server's URL
    server: Option<String>,
    /// Use the servers of a session in DIR
    #[arg(short = 'C', value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Only print the page to log in at, for a browser on any machine
    #[arg(long, requires = "action")]
    no_browser: bool,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "action")]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Log in with a browser, and store the tokens
    Login,
    /// Delete the tokens, and have them revoked
    Logout,
}

impl Mcp {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let workspace = environment::workspace(self.directory.as_deref())?;
        let connection = Connection::open(endpoint).await?;
        let environment = Some(environment::current());
        let request = ListMcpServersRequest { workspace: workspace.clone(), environment: environment.clone() };
        let listed = connection.mcp().list_servers(request).await?.into_inner();

        let target = McpTarget { workspace, environment, server: self.server.unwrap_or_default() };
        match self.action {
            None if self.json => output::json(&listed)?,
            None => print_servers(&listed)?,
            Some(Action::Logout) => log_out(&connection, target).await?,
            Some(Action::Login) => {
                let known = listed.servers.iter().find(|server| server.name == target.server);
                let listener = Listener::bind(known.and_then(|server| server.callback_port)).await?;
                log_in(&connection, target, listener, !self.no_browser).await?;
            }
        }
        Ok(Exit::OK)
    }
}

async fn log_in(connection: &Connection, target: McpTarget, listener: Listener, opens_browser: bool) -> Result<()> {
    let name = text::one_line(&target.server);
    let (requests, sent) = mpsc::unbounded();
    let begin = McpLoginRequest { begin: Some(target), redirect: listener.url.clone(), ..McpLoginRequest::default() };
    // If the call has ended, its status says why.
    let _ = requests.unbounded_send(begin);
    let mut replies = connection.mcp().login(sent).await?.into_inner();
    let cut_short = || Error::new("the login was cut short").hint("run it again");
    let page = replies.message().await?.ok_or_else(cut_short)?;

    output::note(format!("To log in at {name}, visit:"));
    output::line(text::one_line(&page.url))?;
    output::note(
        "If the browser is on another machine, it ends at an address that does not load. Paste that address here.",
    );
    if opens_browser {
        browser::open(&page.url);
    }

    let landing = tokio::select! {
        landing = listener.wait(&page.state) => landing,
        _ = replies.message() => return Err(cut_short()),
        () = tokio::time::sleep(LOGIN_WAIT) => {
            return Err(Error::new(format!("no login came in {} minutes", LOGIN_WAIT.as_secs() / 60)).hint("run it again"));
        }
    };
    let _ = requests.unbounded_send(McpLoginRequest { landing: landing.url.clone(), ..McpLoginRequest::default() });
    let ended = replies.message().await;
    let is_stored = matches!(&ended, Ok(Some(update)) if update.stored);
    landing.answer(is_stored).await;
    if !is_stored {
        return Err(ended.err().map_or_else(cut_short, Error::from));
    }
    output::line(format!("logged in at {name}; if a session lacks its tools, start a new one"))
}

async fn log_out(connection: &Connection, target: McpTarget) -> Result<()> {
    let name = text::one_line(&target.server);
    let ended = connection.mcp().logout(target).await?.into_inner();
    match ended.not_revoked {
        _ if !ended.was_logged_in => output::line(format!("there was no login at {name}")),
        None => output::line(format!("logged out of {name}; its tokens are deleted and revoked")),
        Some(why) => {
            let warning = Error::new(format!("the tokens were not revoked: {why}"));
            output::warn(&warning.hint("to end them before they expire, remove Grinta in your account's settings"));
            output::line(format!("logged out of {name}; its tokens are deleted"))
        }
    }
}

fn print_servers(listed: &ListMcpServersResponse) -> Result<()> {
    if listed.servers.is_empty() {
        return output::line("No MCP server is configured here. Add [mcp.NAME] to the config.");
    }
    let mut table = Table::new(&["NAME", "LOGIN", "SERVER"]);
    for server in &listed.servers {
        let login = match server.login() {
            McpLoginState::LoggedIn => "logged in",
            McpLoginState::Needed => "needed",
            McpLoginState::None | McpLoginState::Unspecified => "none",
        };
        table.row(&[&server.name, login, server.problem.as_ref().unwrap_or(&server.location)]);
    }
    table.print()
}
