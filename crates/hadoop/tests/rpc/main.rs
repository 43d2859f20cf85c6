//! What a call does when servers misbehave.

mod fake;
mod probe;
mod security;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use fake::{Action, Call, Server, Text};
use hadoop::rpc::{Client, Error, Service};
use hadoop::{Address, Config, Dialer, Identity};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const STANDBY: Action = Action::Throw("org.apache.hadoop.ipc.StandbyException", "not now");
const BUSY: Action = Action::Throw("org.apache.hadoop.ipc.RetriableException", "Server too busy");
/// Patience for 600 ms.
const IMPATIENT: [(&str, &str); 2] =
    [("dfs.client.failover.max.attempts", "3"), ("dfs.client.failover.sleep.base.millis", "100")];

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn client(addresses: &[&Address], settings: &[(&str, &str)]) -> Client {
    let mut config = Config::default();
    settings.iter().for_each(|(key, value)| config.set(key, *value));
    let service = Service { protocol: "Echo", version: 1, principal_key: "echo.principal" };
    let addresses = addresses.iter().copied().cloned().collect();
    Client::new(service, addresses, &Identity::simple("tester"), &Dialer::new(&config).unwrap(), &config).unwrap()
}

async fn echo(client: &Client, text: &str) -> Result<String, Error> {
    let request = Text { text: text.into() };
    Ok(timeout(ms(30_000), client.call::<_, Text>("echo", &request)).await.expect("the call hangs")?.text)
}

async fn echo_many(client: &Client, count: usize) {
    let mut calls = JoinSet::new();
    for text in (0..count).map(|number| number.to_string().repeat(number)) {
        let client = client.clone();
        calls.spawn(async move { assert_eq!(echo(&client, &text).await.unwrap(), text) });
    }
    calls.join_all().await;
}

fn at_first(action: fn() -> Action) -> impl Fn(&Call) -> Action {
    move |call| if call.retry_count == 0 { action() } else { Action::Echo }
}

#[track_caller]
fn assert_one_call_replayed(tries: &[Call]) {
    assert!(tries.len() > 1 && tries[0].client_id.len() == 16);
    for pair in tries.windows(2) {
        assert_eq!((&pair[0].client_id, pair[0].id), (&pair[1].client_id, pair[1].id));
        assert!(pair[0].retry_count < pair[1].retry_count);
    }
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_share_one_connection_and_are_answered_in_any_order() {
    let server = Server::start(|call| Action::EchoAfter(ms(call.id as u64 * 37 % 50))).await;
    echo_many(&client(&[&server.address], &[]), 500).await;
    assert!(server.calls().iter().all(|call| call.connection == 0 && call.retry_count == 0));
}

#[tokio::test]
async fn an_exception_is_final_and_loses_its_stack_trace() {
    let server = Server::start(|_| Action::Throw("a.b.Outer$Gone", "no /x\ny\n\tat a.b.C.d(C.java:1)\n")).await;
    let error = echo(&client(&[&server.address], &[]), "").await.unwrap_err();
    assert!(error.is("Gone") && !error.is("one"));
    assert_eq!(error.to_string(), "no /x\ny (Gone)");
    assert_eq!(server.calls().len(), 1);
}

#[tokio::test]
async fn a_lost_reply_is_asked_for_again_under_the_same_ids() {
    let server = Server::start(at_first(|| Action::Close)).await;
    assert_eq!(echo(&client(&[&server.address], &[]), "x").await.unwrap(), "x");
    assert_one_call_replayed(&server.calls());
}

#[tokio::test]
async fn a_call_is_not_replayed_once_the_server_may_have_forgotten_it() {
    let server = Server::start(at_first(|| Action::Ignore)).await;
    let settings = [("ipc.client.rpc-timeout.ms", "200"), ("dfs.namenode.retrycache.expirytime.millis", "100")];
    assert_says(&echo(&client(&[&server.address], &settings), "x").await.unwrap_err(), "repeated safely");
    assert_eq!(server.calls().len(), 1);
}

#[tokio::test]
async fn the_active_server_is_found_and_remembered() {
    let dead = Server::start(|_| Action::Echo).await.stop().await;
    let standby = Server::start(|_| STANDBY).await;
    let active = Server::start(|_| Action::Echo).await;
    let client = client(&[&dead, &standby.address, &active.address], &[]);
    echo(&client, "x").await.unwrap();
    assert_one_call_replayed(&[standby.calls(), active.calls()].concat());
    echo_many(&client, 10).await;
    assert_eq!(standby.calls().len(), 1);
}

#[tokio::test]
async fn standbys_are_waited_for_longer_than_a_wrong_address() {
    let elected = Instant::now() + ms(2500);
    let server = Server::start(move |_| if Instant::now() < elected { STANDBY } else { Action::Echo }).await;
    assert_eq!(echo(&client(&[&server.address], &[]), "x").await.unwrap(), "x");
}

#[tokio::test]
async fn a_busy_or_starting_server_is_asked_again_in_place() {
    let actions: [fn() -> Action; 3] = [
        || BUSY,
        || Action::Fatal { class: "RetriableException", message: "Server too busy - disconnecting", detail: 4 },
        || Action::Throw("SafeModeException", "Safe mode will be turned off automatically in 9 seconds."),
    ];
    for action in actions {
        let (busy, other) = (Server::start(at_first(action)).await, Server::start(|_| Action::Echo).await);
        echo(&client(&[&busy.address, &other.address], &[]), "x").await.unwrap();
        assert_one_call_replayed(&busy.calls());
        assert!(other.calls().is_empty());
    }
    let always = Server::start(|_| BUSY).await;
    assert!(echo(&client(&[&always.address], &IMPATIENT), "x").await.unwrap_err().is("RetriableException"));
}

#[tokio::test]
async fn an_idle_connection_is_reopened_whoever_closed_it() {
    let actions: [fn(&Call) -> Action; 2] = [|_| Action::EchoAndClose, |_| Action::Echo];
    for action in actions {
        let server = Server::start(action).await;
        let client = client(&[&server.address], &[("ipc.client.connection.maxidletime", "50")]).without_retries();
        echo(&client, "x").await.unwrap();
        sleep(ms(500)).await;
        echo(&client, "y").await.unwrap();
        assert_eq!(server.calls()[1].connection, 1);
    }
}

#[tokio::test]
async fn a_silent_server_is_left_for_another() {
    let (silent, active) = (Server::start(|_| Action::Ignore).await, Server::start(|_| Action::Echo).await);
    echo(&client(&[&silent.address, &active.address], &[("ipc.client.rpc-timeout.ms", "300")]), "x").await.unwrap();
    assert_one_call_replayed(&[silent.calls(), active.calls()].concat());
}

#[tokio::test]
async fn a_call_forgotten_by_a_lively_server_is_sent_again() {
    let forgets = |call: &Call| if call.text == "x" && call.retry_count == 0 { Action::Ignore } else { Action::Echo };
    let server = Server::start(forgets).await;
    let client = client(&[&server.address], &[("ipc.client.rpc-timeout.ms", "200")]);
    let chatter = async {
        while echo(&client, "chatter").await.is_ok() {
            sleep(ms(20)).await;
        }
    };
    tokio::select! {
        answer = echo(&client, "x") => assert_eq!(answer.unwrap(), "x"),
        () = chatter => panic!("another call failed"),
    }
}

#[tokio::test]
async fn a_wrong_address_fails_soon() {
    let dead = Server::start(|_| Action::Echo).await.stop().await;
    let began = Instant::now();
    let error = echo(&client(&[&dead], &[]), "x").await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }) && began.elapsed() < ms(2500));
    assert_says(&error, &format!("{dead} (Connection refused"));
}

#[tokio::test]
async fn a_restart_is_waited_out() {
    let server = Server::start(|_| Action::Echo).await;
    let client = client(&[&server.address], &[]);
    echo(&client, "x").await.unwrap();
    let port = server.stop().await.port;
    let restart = async {
        sleep(ms(2000)).await;
        Server::start_on(port, |_| Action::Echo).await
    };
    let (server, ()) = tokio::join!(restart, echo_many(&client, 50));
    assert_eq!(server.calls().len(), 50);
}

#[tokio::test]
async fn after_giving_up_calls_fail_fast_until_the_server_is_back() {
    let server = Server::start(|call| if call.text == "up" { Action::Echo } else { STANDBY }).await;
    let client = client(&[&server.address], &IMPATIENT);
    let began = Instant::now();
    assert_says(&echo(&client, "x").await.unwrap_err(), "standby");
    let (waited, tries) = (began.elapsed(), server.calls().len());
    assert!(waited >= ms(600));
    assert_says(&echo(&client, "x").await.unwrap_err(), "standby");
    assert_eq!(server.calls().len(), tries);

    sleep(waited + ms(50)).await;
    echo(&client, "x").await.unwrap_err();
    assert_eq!(server.calls().len(), tries + 1);
    sleep(waited).await;
    assert_eq!(echo(&client, "up").await.unwrap(), "up");
}

#[tokio::test]
async fn without_retries_a_call_that_may_have_run_goes_nowhere_else() {
    let (lossy, other) = (Server::start(|_| Action::Close).await, Server::start(|_| Action::Echo).await);
    echo(&client(&[&lossy.address, &other.address], &[]).without_retries(), "x").await.unwrap_err();
    assert_eq!((lossy.calls().len(), other.calls().len()), (1, 0));
}

#[tokio::test]
async fn another_kind_of_port_is_named_as_such() {
    for (bytes, words) in [
        (&b"HTTP/1.1 400 Illegal character\r\n\r\n"[..], "an HTTP port"),
        (b"\x15\x03\x03\x00\x02\x02\x50", "a TLS port"),
        (b"SSH-2.0-OpenSSH_9.6\r\n", "not the RPC of Hadoop"),
        (b"\xff\xff\xff\xff\xff\xff\xff\xff", "not the RPC of Hadoop"),
        (b"\0\0\0\x01\0", "not the RPC of Hadoop"),
        (b"", "may not be a Hadoop RPC port"),
    ] {
        let server = Server::start(move |_| Action::Send(bytes.to_vec())).await;
        assert_says(&echo(&client(&[&server.address], &[]).without_retries(), "x").await.unwrap_err(), words);
    }
}

#[tokio::test]
async fn an_oversized_reply_fails_its_own_call_alone() {
    let server = Server::start(|call| if call.text == "x" { Action::EchoAfter(ms(100)) } else { Action::Echo }).await;
    let client = client(&[&server.address], &[("ipc.maximum.response.length", "1000")]);
    let large = "y".repeat(2000);
    let (small, large) = tokio::join!(echo(&client, "x"), echo(&client, &large));
    assert_eq!(small.unwrap(), "x");
    assert_says(&large.unwrap_err(), "ipc.maximum.response.length");
}

#[tokio::test]
async fn a_demand_for_kerberos_is_a_login_error() {
    let message = "SIMPLE authentication is not enabled.  Available:[TOKEN, KERBEROS]";
    let server = Server::start(move |_| Action::Fatal { class: "AccessControlException", message, detail: 15 }).await;
    let error = echo(&client(&[&server.address], &[]), "x").await.unwrap_err();
    assert!(matches!(error, Error::Login { .. }));
    assert_says(&error, "demands Kerberos");
}

#[tokio::test]
async fn an_abandoned_call_does_not_disturb_the_next() {
    let server = Server::start(|_| Action::EchoAfter(ms(200))).await;
    let client = client(&[&server.address], &[]);
    timeout(ms(20), echo(&client, &"x".repeat(1 << 20))).await.unwrap_err();
    assert_eq!(echo(&client, "y").await.unwrap(), "y");
    assert!(server.calls().iter().all(|call| call.connection == 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn through_random_faults_each_call_keeps_one_id_and_gets_its_own_answer() {
    for seed in 0..10 {
        let script = move |call: &Call| match fastrand::Rng::with_seed(
            seed << 40 | (call.id as u64) << 20 | call.retry_count as u64,
        )
        .u8(..100)
        {
            0 => Action::Close,
            1 => Action::Send(vec![0, 0, 0, 9, 4]),
            2..10 => STANDBY,
            10..20 => BUSY,
            _ => Action::Echo,
        };
        let (one, two) = (Server::start(script).await, Server::start(script).await);
        let client = client(&[&one.address, &two.address], &[("dfs.client.failover.sleep.max.millis", "200")]);
        echo_many(&client, 100).await;
        let calls = [one.calls(), two.calls()].concat().into_iter();
        let identities: BTreeSet<_> = calls.map(|call| (call.client_id, call.id, call.text)).collect();
        assert_eq!(identities.len(), 100, "seed {seed}");
    }
}
