//! The command that is run for each alert.

use std::path::PathBuf;

use async_trait::async_trait;
use server::{Alert, Channels, Messenger};
use store::Result;

pub struct OnAlert {
    pub words: Vec<String>,
    pub directory: PathBuf,
}

#[async_trait]
impl Messenger for OnAlert {
    async fn deliver(&self, alert: &Alert) -> Result<()> {
        let json = serde_json::json!(alert).to_string();
        let mut command = tokio::process::Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&self.directory);
        command.env("HOWDAH_EVENT", &alert.event).env("HOWDAH_JOB", &alert.job);
        command.env("HOWDAH_TEXT", &alert.text).env("HOWDAH_ALERT", json);
        // A command that can be stopped does not outlive the service.
        let limit = (Channels::PATIENCE, "have it hand the alert over and end");
        let ran = backup::run_command(command, limit, Some(&Default::default())).await;
        ran.map_err(|error| error.at("on_alert"))
    }
}
