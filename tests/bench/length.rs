//! Measures whether a step gets slower as a session grows, by more than its longer request must cost.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use crate::contender::{Contender, Step, echo};
use crate::samples::{Samples, millis};

const LAST: usize = if cfg!(debug_assertions) { 100 } else { 2000 };
/// How many steps on each side of a reported step go into its median.
const AROUND: usize = 10;

pub fn run() {
    let run = Contender::new(None).run(LAST + AROUND, echo);
    let medians = [20, LAST / 2, LAST].map(|number| {
        let steps = &run.steps[number - 1 - AROUND..number + AROUND];
        let bytes = steps[AROUND].request_bytes;
        let own: Samples = steps.iter().map(|step: &Step| step.time - step.in_server).collect();
        println!("  step {number}, a request of {} kB", bytes / 1000);
        own.report("  without the server's time");
        steps.iter().map(|step| step.in_server).collect::<Samples>().report("  the server");
        sending(bytes).report("  floor: copying and sending the bytes");
        (millis(own.median()), bytes as f64 / 1e6)
    });
    for [(earlier_ms, earlier_mb), (later_ms, later_mb)] in medians.array_windows() {
        println!("  growth: {:.1} ms per MB of request", (later_ms - earlier_ms) / (later_mb - earlier_mb));
    }
}

/// Times copying `bytes` and sending them over loopback, which no client can avoid.
fn sending(bytes: usize) -> Samples {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut sender = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut receiver = listener.accept().unwrap().0;
    sender.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut body = vec![0; bytes];
        while receiver.read_exact(&mut body).and_then(|()| receiver.write_all(&[0])).is_ok() {}
    });
    let body = vec![b'x'; bytes];
    Samples::take(2 * AROUND + 1, || {
        sender.write_all(&std::hint::black_box(body.clone())).and_then(|()| sender.read_exact(&mut [0])).unwrap();
    })
}
