//! What the probe for the active server adds to failover.

use hadoop::rpc::Client;

use crate::fake::{Action, Call, Server, Text};
use crate::{STANDBY, assert_one_call_replayed, client, echo, ms};

const PROBE: &str = "probe";

fn probing(first: &Server, second: &Server) -> Client {
    client(&[&first.address, &second.address], &[]).with_probe("echo", &Text { text: PROBE.into() })
}

fn besides_probes(server: &Server) -> Vec<Call> {
    server.calls().into_iter().filter(|call| call.text != PROBE).collect()
}

#[tokio::test]
async fn an_observer_that_would_answer_reads_is_not_asked() {
    let observer = Server::start(|call| if call.text == PROBE { STANDBY } else { Action::Echo }).await;
    let active = Server::start(|_| Action::Echo).await;
    let client = probing(&observer, &active);
    for _ in 0..3 {
        echo(&client, "read").await.unwrap();
    }
    assert!(besides_probes(&observer).is_empty());
    assert_eq!(besides_probes(&active).len(), 3);
}

#[tokio::test]
async fn a_server_that_hangs_is_left_once_another_is_active() {
    let hung = Server::start(|call| if call.id == 1 { Action::Echo } else { Action::Ignore }).await;
    let successor = Server::start(|_| Action::Echo).await;
    echo(&probing(&hung, &successor), "write").await.unwrap();
    assert_one_call_replayed(&[besides_probes(&hung), besides_probes(&successor)].concat());
}

#[tokio::test]
async fn a_slow_call_is_not_sent_to_a_second_active_server() {
    let slow = Server::start(|call| if call.text == PROBE { Action::Echo } else { Action::EchoAfter(ms(5000)) }).await;
    let other = Server::start(|_| Action::Echo).await;
    echo(&probing(&slow, &other), "write").await.unwrap();
    assert!(besides_probes(&other).is_empty());
}
