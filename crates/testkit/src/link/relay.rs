//! Carrying each connection's bytes, late.

use std::future::pending;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{Instant, sleep_until};

use super::addresses::{self, LINKED, REAL};
use super::conditions::{Conditions, Fault, Lane, Odometer};

/// Bytes on their way in one direction. That takes half a round trip, so a connection carries at most 4 MiB in a
/// whole one, as with Linux's largest default send buffer.
const IN_FLIGHT: usize = 2 << 20;
const PIECE: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(super) enum Service {
    NameNode,
    DataNode,
}

pub(super) async fn serve(
    listener: std::net::TcpListener,
    service: Service,
    upstream: SocketAddr,
    conditions: Arc<Conditions>,
) {
    listener.set_nonblocking(true).expect("set a socket option");
    // Listening again raises the backlog from the standard library's 128, which a burst of connections overflows.
    let _ = nix::sys::socket::listen(&listener, nix::sys::socket::Backlog::MAXCONN);
    let listener = TcpListener::from_std(listener).expect("register a socket");
    loop {
        let (client, _) = listener.accept().await.expect("the link accepts a connection");
        tokio::spawn(relay(client, service, upstream, conditions.clone()));
    }
}

async fn relay(mut client: TcpStream, service: Service, upstream: SocketAddr, conditions: Arc<Conditions>) {
    let established = Instant::now() + conditions.round_trip();
    let (outward, back) = match service {
        Service::NameNode => (Lane::ToNameNode, Lane::FromNameNode),
        Service::DataNode => (Lane::ToDataNode, Lane::FromDataNode),
    };
    let both_ways = async {
        let mut server = TcpStream::connect(upstream).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        tokio::try_join!(
            carry(from_client, to_server, outward, established, &conditions),
            carry(from_server, to_client, back, established, &conditions)
        )
    };
    let ended_cleanly = tokio::select! {
        outcome = both_ways => outcome.is_ok(),
        () = conditions.until_cut() => false,
    };
    if !ended_cleanly {
        let _ = client.set_zero_linger();
    }
}

/// One direction of one connection, until it ends.
async fn carry(
    from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    lane: Lane,
    established: Instant,
    conditions: &Conditions,
) -> io::Result<()> {
    let window = Semaphore::new(IN_FLIGHT);
    let (sender, mut on_the_way) = mpsc::unbounded_channel();
    let depart = async {
        let mut from = BufReader::new(from);
        loop {
            // A reset travels like the end of the stream, behind the bytes that came before it.
            let piece = read_piece(&mut from, lane).await.unwrap_or_default();
            let is_end = piece.is_empty();
            let room = window.acquire_many(piece.len().min(IN_FLIGHT) as u32).await;
            let _ = sender.send((Instant::now().max(established) + conditions.round_trip() / 2, piece, room));
            if is_end {
                return Ok(());
            }
        }
    };
    let arrive = async {
        let mut odometer = Odometer::default();
        while let Some((due, mut piece, _room)) = on_the_way.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            conditions.until_not_silent().await;
            if piece.is_empty() {
                break;
            }
            match conditions.carry(lane, &mut odometer, piece.len()) {
                None => {}
                Some((Fault::FlipBit, at)) => piece[at] ^= 1,
                Some((fault, at)) => {
                    to.write_all(&piece[..at]).await?;
                    return if fault == Fault::Cut {
                        Err(io::ErrorKind::ConnectionReset.into())
                    } else {
                        pending().await
                    };
                }
            }
            if let Err(error) = to.write_all(&piece).await {
                // What the closed end said last, such as why it closed, is still on its way in the other direction.
                tokio::time::sleep(conditions.round_trip() / 2 + std::time::Duration::from_millis(10)).await;
                return Err(error);
            }
        }
        let _ = to.shutdown().await;
        Ok(())
    };
    tokio::try_join!(depart, arrive).map(drop)
}

/// Empty at the end of the stream.
async fn read_piece(from: &mut BufReader<ReadHalf<'_>>, lane: Lane) -> io::Result<Vec<u8>> {
    let (old, new) = match lane {
        Lane::ToNameNode => (LINKED, REAL),
        Lane::FromNameNode => (REAL, LINKED),
        Lane::ToDataNode | Lane::FromDataNode => {
            // Only then, so that an idle connection holds no buffer.
            from.get_ref().readable().await?;
            let mut piece = Vec::with_capacity(PIECE);
            from.get_mut().read_buf(&mut piece).await?;
            piece.shrink_to_fit();
            return Ok(piece);
        }
    };
    let mut frame = addresses::read_frame(from).await?;
    addresses::replace(&mut frame, old, new);
    Ok(frame)
}
