//! Gives a started program its input, and reads its output until it exits.

use std::time::Duration;

use runner_core::{Event, Exit, Lineage};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

/// What a program is given, and how much time and output it is allowed.
pub struct Exchange<'a> {
    /// These bytes are written to its standard input, which is then closed.
    pub input: &'a [u8],
    pub timeout: Duration,
    pub output_bytes: u64,
    pub excess: Excess,
}

/// What happens if a program prints more than it is allowed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Excess {
    /// The rest is read and dropped.
    Dropped,
    /// The exchange fails, so that no part of a list is taken for the whole.
    Fails,
}

/// Why a program was not followed to its exit.
#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    #[error("it was cancelled")]
    Cancelled,
    #[error("it took more than {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("it printed more than {} MiB", .0 >> 20)]
    TooMuchOutput(u64),
    #[error("its output cannot be read: {0}")]
    Unreadable(std::io::Error),
    #[error("its keeper died")]
    KeeperLost,
}

impl Exchange<'_> {
    /// Returns how the program exited, and its standard output. However this ends, the caller must then stop the `tree`.
    pub async fn carry_out(
        &self,
        tree: &mut Lineage,
        unwanted: &CancellationToken,
    ) -> Result<(Exit, Vec<u8>), Unfinished> {
        let in_time = tokio::time::timeout(self.timeout, self.until_exit(tree));
        let ended = unwanted.run_until_cancelled(in_time).await.ok_or(Unfinished::Cancelled)?;
        ended.map_err(|_elapsed| Unfinished::TimedOut(self.timeout))?
    }

    async fn until_exit(&self, tree: &mut Lineage) -> Result<(Exit, Vec<u8>), Unfinished> {
        let mut stdin = tree.stdin();
        let write = async {
            // It need not read its input, and how it exits says more than an error on a pipe would.
            let _ = stdin.write_all(self.input).await;
            let _ = stdin.shutdown().await;
            Ok(())
        };

        let mut stdout = tree.stdout();
        let mut output = Vec::new();
        let read = async {
            (&mut stdout).take(self.output_bytes).read_to_end(&mut output).await.map_err(Unfinished::Unreadable)?;
            let mut rest = vec![0; 8 << 10];
            while stdout.read(&mut rest).await.map_err(Unfinished::Unreadable)? > 0 {
                if self.excess == Excess::Fails {
                    return Err(Unfinished::TooMuchOutput(self.output_bytes));
                }
            }
            Ok(())
        };
        tokio::try_join!(write, read)?;

        while let Some(event) = tree.next().await {
            if let Event::Exited(exit) = event {
                return Ok((exit, output));
            }
        }
        Err(Unfinished::KeeperLost)
    }
}
