//! As much of HTTP/1.1 as model clients use.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

/// An HTTP request, read whole. The names of its headers are in lower case.
pub(super) struct Incoming {
    pub method: String,
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    pub received: Instant,
}

/// One client's connection. Writes are buffered, so that a reply with no pause in it leaves as one packet.
pub(super) struct Connection<'a> {
    reader: BufReader<&'a TcpStream>,
    writer: BufWriter<&'a TcpStream>,
}

impl<'a> Connection<'a> {
    pub fn new(stream: &'a TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { reader: BufReader::new(stream), writer: BufWriter::with_capacity(64 * 1024, stream) })
    }

    pub fn read_request(&mut self) -> io::Result<Incoming> {
        let mut lines = (&mut self.reader).lines();
        let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
        let received = Instant::now();
        let mut words = first.split(' ').map(str::to_owned);
        let (method, target) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;

        let mut headers = Vec::new();
        for line in lines {
            let line = line?;
            let Some((name, value)) = line.split_once(':') else { break };
            headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
        }

        let length = headers.iter().find(|(name, _)| name == "content-length");
        let mut body = vec![0; length.and_then(|(_, value)| value.parse().ok()).unwrap_or(0)];
        self.reader.read_exact(&mut body)?;
        Ok(Incoming { method, target, headers, body, received })
    }

    /// Writes the head of a response whose body follows in chunks.
    pub fn begin(&mut self, status: u16, headers: &[(String, String)]) -> io::Result<()> {
        write!(self.writer, "HTTP/1.1 {status} Scripted\r\ntransfer-encoding: chunked\r\n")?;
        if !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            let kind = if status == 200 { "text/event-stream" } else { "application/json" };
            write!(self.writer, "content-type: {kind}\r\n")?;
        }
        for (name, value) in headers {
            write!(self.writer, "{name}: {value}\r\n")?;
        }
        self.writer.write_all(b"\r\n")
    }

    /// Writes a piece of the body. An empty one is skipped, since it would end the body.
    pub fn chunk(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        write!(self.writer, "{:x}\r\n", bytes.len())?;
        self.writer.write_all(bytes)?;
        self.writer.write_all(b"\r\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }

    /// Ends the body, and sends all that is buffered.
    pub fn end(&mut self) -> io::Result<()> {
        self.writer.write_all(b"0\r\n\r\n")?;
        self.flush()
    }

    /// Sends what is buffered, and blocks until the client closes the connection.
    pub fn wait_for_hangup(&mut self) {
        // A reset is a hang-up too.
        let _ = self.flush().and_then(|()| io::copy(&mut self.reader, &mut io::sink()));
    }
}
