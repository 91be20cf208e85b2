//! The gateway: a process that holds a sandbox's private network, and is the only way out of it.
//!
//! It is `grintad` run once more, under one of the session's keepers. So it is reaped and proved gone with the session,
//! and its connections go on while one daemon hands over to the next.
//!
//! Invariant: the network has only loopback. If the gateway dies, or no daemon answers it, less is reachable.

mod addresses;
#[cfg(test)]
mod fuzz;
mod hosts;
mod linux;
mod messages;
mod proxy;
mod questions;
mod request;
mod upstream;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use runner_core::{PrivateNetwork, task};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

pub use self::addresses::objection;
pub use self::hosts::{Host, HostRule, Target, forwarded};
pub use self::linux::command_line;
pub use self::messages::{News, Order, Plan, Ready};
use self::proxy::Proxy;

/// The gateway carries this many connections at once. Further ones wait to be accepted.
const CONNECTIONS: usize = 256;
/// After a failure to accept a connection, as when no descriptor is free, the next try waits this long.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// How often a step in making the network is tried, if its child process is killed each time.
const STEP_TRIES: usize = 5;

/// Serves one session's network until its standard input ends.
pub fn run() -> io::Result<()> {
    linux::take_name();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(obey())
}

async fn obey() -> io::Result<()> {
    let mut orders = BufReader::new(tokio::io::stdin()).lines();
    let mut opened = None;
    while let Some(line) = orders.next_line().await? {
        // A daemon that died may have left half a line.
        let Ok(order) = serde_json::from_str(&line) else { continue };
        match order {
            Order::Open(plan) => match opened.get_or_insert_with(|| Gateway::open(plan)) {
                Ok(gateway) => {
                    News::Ready(gateway.ready).send();
                    gateway.proxy.questions.repeat();
                }
                Err(error) => News::Failed(error.to_string()).send(),
            },
            Order::Answer { host, allow } => {
                if let Some(Ok(gateway)) = &opened {
                    gateway.proxy.questions.answer(&host, allow);
                }
            }
        }
    }
    Ok(())
}

struct Gateway {
    /// Commands find the network through this.
    _network: PrivateNetwork,
    ready: Ready,
    proxy: Arc<Proxy>,
}

impl Gateway {
    /// Makes the network and starts to listen in it. This blocks, which holds up nothing, since nothing is served yet.
    fn open(plan: Plan) -> io::Result<Self> {
        let network = despite_kills(|| PrivateNetwork::create(&plan.bubblewrap))?;
        let listen = |address: SocketAddr| {
            let listener = despite_kills(|| network.listen(address))?;
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        let permits = Arc::new(Semaphore::new(CONNECTIONS));

        for address in hosts::forwarded(&plan.allowed) {
            let listener = match listen(address) {
                // The machine may have no IPv6.
                Err(_) if address.is_ipv6() => continue,
                listener => listener.map_err(|error| io::Error::other(format!("cannot forward {address}: {error}")))?,
            };
            task::spawn(accept(listener, permits.clone(), move |client| forward(client, address)));
        }

        // This comes last, so that it does not take a port that is to be forwarded.
        let listener = listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let ready = Ready { network: network.handle()?, proxy_port: listener.local_addr()?.port() };
        let proxy = Arc::new(Proxy::new(plan));
        let serving = proxy.clone();
        task::spawn(accept(listener, permits, move |client| serving.clone().serve(client)));
        Ok(Self { _network: network, ready, proxy })
    }
}

/// Repeats a `step` whose child process was killed, as for lack of memory. That says nothing about the network.
fn despite_kills<T>(step: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 1..STEP_TRIES {
        match step() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            done => return done,
        }
    }
    step()
}

/// Has `serve` attend to each connection, while one of `permits` is free.
async fn accept<F>(listener: TcpListener, permits: Arc<Semaphore>, serve: impl Fn(TcpStream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    loop {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Ok(permit) = permits.clone().acquire_owned().await else { return };
        let serving = serve(client);
        task::spawn(async move {
            // A connection that breaks concerns only its two ends.
            let _ = serving.await;
            drop(permit);
        });
    }
}

/// Joins a connection in the sandbox to the same address on the machine.
async fn forward(client: TcpStream, address: SocketAddr) -> io::Result<()> {
    proxy::splice(client, TcpStream::connect(address).await?).await
}
