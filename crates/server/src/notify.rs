//! The ways in which an alert reaches people.

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use store::{Error, ErrorKind, Result};

use crate::trouble::Alert;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Channel {
    Webhook,
    Command,
}

#[derive(Default)]
pub struct Channels {
    pub webhook: Option<Webhook>,
    pub command: Option<Box<dyn Messenger>>,
}

#[async_trait]
pub trait Messenger: Send + Sync {
    /// After an error, it is given the alert again.
    async fn deliver(&self, alert: &Alert) -> Result<()>;
}

/// Its URL is often its secret, so no error has that.
pub struct Webhook(reqwest::Client, reqwest::Url);

impl Channel {
    pub const ALL: [Channel; 2] = [Channel::Webhook, Channel::Command];
}

impl Channels {
    /// How long one delivery may take.
    pub const PATIENCE: Duration = Duration::from_secs(30);

    pub(crate) fn get(&self, channel: Channel) -> Option<&dyn Messenger> {
        match channel {
            Channel::Webhook => self.webhook.as_ref().map(|webhook| webhook as _),
            Channel::Command => self.command.as_deref(),
        }
    }
}

impl Webhook {
    pub fn new(url: &str) -> Result<Webhook> {
        let invalid = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Invalid, cause).at("webhook");
        let url = reqwest::Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid(&"it is no URL; begin it with https:// or http://"))?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(hadoop::http::public_tls_settings(&hadoop::Config::default())?)
            // After a redirect the alert would be a GET with no body, and seem delivered.
            .redirect(reqwest::redirect::Policy::none())
            .pool_max_idle_per_host(0)
            .timeout(Channels::PATIENCE);
        Ok(Webhook(client.build().map_err(|error| invalid(&error))?, url))
    }
}

#[async_trait]
impl Messenger for Webhook {
    async fn deliver(&self, alert: &Alert) -> Result<()> {
        let failed = |cause: String| Error::new(ErrorKind::Unreachable, cause).at("the webhook");
        let request = self.0.post(self.1.clone()).header(reqwest::header::CONTENT_TYPE, "application/json");
        let sent = request.body(serde_json::json!(alert).to_string()).send().await;
        let status = sent.map_err(|error| failed(hadoop::http::root_cause(&error.without_url())))?.status();
        status.is_success().then_some(()).ok_or_else(|| failed(format!("it answered {status}")))
    }
}

/// An error can have a file's name in it, and that can have a line break or a terminal's codes.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
