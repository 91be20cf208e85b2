//! `grinta auth` stores, forgets and lists providers' keys.

use grinta_proto::Endpoint;
use grinta_proto::v1::{ListKeysRequest, ListKeysResponse, SetKeyRequest};

use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::input::{self, Keyboard};
use crate::output::{self, Table};
use crate::{environment, text};

/// Store a provider's key, or list which keys there are
///
/// The key is typed unseen, or read from stdin. It is never an argument, which other users could see.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta auth
  grinta auth anthropic
  pass show openai | grinta auth openai")]
pub struct Auth {
    /// The provider whose key to store, such as anthropic
    provider: Option<String>,
    /// Delete its stored key instead
    #[arg(long, requires = "provider")]
    forget: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Auth {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let mut trust = Connection::open(endpoint).await?.trust();
        let environment = Some(environment::current());
        let keys = trust.list_keys(ListKeysRequest { environment: environment.clone() }).await?.into_inner();
        let Some(provider) = self.provider else {
            if self.json {
                output::json(&keys)?;
            } else {
                print_keys(&keys)?;
            }
            return Ok(Exit::OK);
        };

        // The provider is checked before the key is typed. The error does not repeat the argument, which may be a key.
        let Some(known) = keys.providers.iter().find(|known| known.provider == provider) else {
            let names: Vec<&str> = keys.providers.iter().map(|known| known.provider.as_str()).collect();
            let hint = format!("choose from {}", names.join(", "));
            return Err(Error::usage("no provider of that name takes a key").hint(hint));
        };

        let key = match Keyboard::find() {
            _ if self.forget => None,
            Some(keyboard) => Some(keyboard.secret(&format!("Key for {provider}: ")).await?),
            None => Some(input::text("-", "key").map_err(|error| error.hint("pipe the key to stdin"))?),
        };
        let request = SetKeyRequest { environment, provider: provider.clone(), key: key.map(|key| key.trim().into()) };
        let keys = trust.set_key(request).await?.into_inner();

        if known.in_environment {
            output::warn(&Error::new(format!("{} is set, and is used before any stored key", known.variable)));
        }
        if self.json {
            output::json(&keys)?;
        } else if self.forget {
            output::line(format!("no key for {provider} is stored now"))?;
        } else {
            output::line(format!("stored the key for {provider} in {}", text::path(&keys.path)))?;
        }
        Ok(Exit::OK)
    }
}

/// Prints where each provider's key comes from, and never the key.
fn print_keys(keys: &ListKeysResponse) -> Result<()> {
    let mut table = Table::new(&["PROVIDER", "VARIABLE", "KEY"]);
    for known in &keys.providers {
        let source = match (known.in_environment, known.stored) {
            (true, true) => "from the variable; another is stored",
            (true, false) => "from the variable",
            (false, true) => "stored",
            (false, false) => "none",
        };
        table.row(&[&known.provider, &known.variable, source]);
    }
    table.print()
}
