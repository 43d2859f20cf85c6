//! A secure configuration never ends in a connection without authentication.

use hadoop::rpc::Error;

use crate::fake::{Action, Server};
use crate::{assert_says, client, echo};

const SECURE: (&str, &str) = ("hadoop.security.authentication", "kerberos");
const FALL_BACK: (&str, &str) = ("ipc.client.fallback-to-simple-auth-allowed", "true");

#[tokio::test]
async fn a_server_that_waives_authentication_gets_no_call() {
    let server = Server::start(|_| Action::Echo).await;
    let (address, url) = (server.address.to_string(), format!("hdfs://{}/", server.address));
    for settings in [
        &[SECURE][..],
        &[SECURE, FALL_BACK, ("fs.defaultFS", &url)],
        &[SECURE, FALL_BACK, ("dfs.namenode.rpc-address.prod.a", &address)],
    ] {
        let error = echo(&client(&[&server.address], settings), "secret").await.unwrap_err();
        assert!(matches!(error, Error::Login { .. }), "{error}");
        assert_says(&error, "does not authenticate");
    }
    assert!(server.calls().is_empty());
}

#[tokio::test]
async fn falling_back_is_allowed_for_a_cluster_that_the_configuration_does_not_name() {
    let server = Server::start(|_| Action::Echo).await;
    let client = client(&[&server.address], &[SECURE, FALL_BACK, ("fs.defaultFS", "hdfs://prod")]);
    assert_eq!(echo(&client, "hello").await.unwrap(), "hello");
}
