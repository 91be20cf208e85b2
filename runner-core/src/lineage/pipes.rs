//! A payload's stdin and stdout, as tokio streams.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::attachment::Attachment;
use crate::locked;
use crate::wire::{CHUNK_BYTES, Request};

/// A write waits while this much is on its way to a payload that does not read.
const UNTAKEN_BYTES: u64 = 256 * 1024;

/// Writes to a protocol server or a terminal. `shutdown` closes the server's stdin; dropping
/// this does not, so that a daemon can hand the server over.
pub struct Stdin(pub(super) Arc<Attachment>);

impl AsyncWrite for Stdin {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.poll(cx, |state| {
            let status = state.status.as_ref()?;
            if status.input_closed || state.disconnected {
                return Some(Err(io::ErrorKind::BrokenPipe.into()));
            }
            if state.input_sent.saturating_sub(status.input_taken) >= UNTAKEN_BYTES {
                return None;
            }
            let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
            state.input_sent += chunk.len() as u64;
            self.0.send(&Request::Input, chunk);
            Some(Ok(chunk.len()))
        })
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.send(&Request::CloseInput, &[]);
        Poll::Ready(Ok(()))
    }
}

/// Reads a protocol server's stdout. It ends when the server closes it, when the root exits
/// (even if a child still holds the pipe), or when the keeper is lost.
pub struct Stdout(pub(super) Arc<Attachment>);

impl Stdout {
    /// The offset of the next byte, counted from the server's first. After an adoption it begins
    /// at the first byte that the keeper still held.
    pub fn offset(&self) -> u64 {
        locked(&self.0.state).cursor
    }
}

impl AsyncRead for Stdout {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.poll(cx, |state| {
            let Some((offset, bytes)) = state.output.read(state.cursor, buffer.remaining()) else {
                let status = state.status.as_ref()?;
                let ended = status.output_closed || status.root.exit().is_some();
                return (ended || state.disconnected).then_some(Ok(()));
            };
            buffer.put_slice(bytes);
            let offset = offset + bytes.len() as u64;
            state.advance(offset);
            self.0.send(&Request::Read { offset }, &[]);
            Some(Ok(()))
        })
    }
}
