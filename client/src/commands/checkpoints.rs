//! `grinta checkpoints` lists a session's checkpoints.

use grinta_proto::Endpoint;
use grinta_proto::v1::ListCheckpointsRequest;

use super::Target;
use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};
use crate::text;

/// List the points that a session can be rewound to
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta checkpoints 7k2f\n  grinta checkpoints 7k2f --json")]
pub struct Checkpoints {
    #[command(flatten)]
    target: Target,
}

impl Checkpoints {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let request = ListCheckpointsRequest { session: self.target.session };
        let list = Connection::open(endpoint).await?.checkpoints().list(request).await?.into_inner();
        if self.target.json {
            return output::json(&list).map(Exit::from);
        }
        for warning in &list.warnings {
            output::warn(&Error::new(warning));
        }
        let Some(newest) = list.checkpoints.last() else {
            output::note("No checkpoints. They are taken during the turns of a session that may write.");
            return Ok(Exit::OK);
        };

        let mut table = Table::new(&["NUMBER", "TURN", "TAKEN", "CHANGED", "WHEN"]);
        let now = text::now_ms();
        for checkpoint in &list.checkpoints {
            let is_first = checkpoint.number == 1;
            let number = if is_first { "1 (start)".to_owned() } else { checkpoint.number.to_string() };
            let changed = if is_first || checkpoint.changed == 0 {
                "-".to_owned()
            } else {
                text::count(checkpoint.changed, "file")
            };
            let turn = checkpoint.turn.to_string();
            let taken = text::age(checkpoint.time_ms, now);
            table.row(&[&number, &turn, &taken, &changed, &checkpoint.label]);
        }
        table.print()?;

        if !newest.skipped.is_empty() {
            output::line(format!("\nCheckpoint {} does not hold:", newest.number))?;
            for path in &newest.skipped {
                output::line(format!("  {}", text::one_line(path)))?;
            }
        }
        Ok(Exit::OK)
    }
}
