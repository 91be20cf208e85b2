use grinta_proto::Endpoint;
use grinta_proto::v1::ListCheckpointsRequest;

use super::Target;
use crate::connection::Connection;
use crate::error::{Exit, Result};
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
        let Some(newest) = list.checkpoints.last() else {
            output::note("No checkpoints. They are taken during the turns of a session that may write.");
            return Ok(Exit::OK);
        };
        let mut table = Table::new(["NUMBER", "TURN", "TAKEN", "CHANGED", "WHEN"]);
        let now = text::now_ms();
        for checkpoint in &list.checkpoints {
            let (number, changed) = match (checkpoint.number, checkpoint.changed) {
                (1, _) => ("1 (start)".to_owned(), "-".to_owned()),
                (number, 0) => (number.to_string(), "-".to_owned()),
                (number, files) => (number.to_string(), text::count(files, "file")),
            };
            let (turn, taken) = (checkpoint.turn.to_string(), text::age(checkpoint.time_ms, now));
            table.row([&number, &turn, &taken, &changed, &checkpoint.label]);
        }
        table.print()?;
        if !newest.skipped.is_empty() {
            output::line(format!("\nCheckpoint {} does not hold:", newest.number))?;
            newest.skipped.iter().try_for_each(|path| output::line(format!("  {}", text::one_line(path))))?;
        }
        Ok(Exit::OK)
    }
}
