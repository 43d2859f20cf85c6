//! What a container runs, and in how much room.

use hadoop::{Config, Token};
use store::Result;

use crate::Staging;
use crate::messages::{LaunchContext, NamedResource, Resource, Variable};

const USUAL_MIB: i64 = 1024;

/// Whoever can see the container's script or process sees all of this but the files, so nothing else may be a secret.
pub struct Launch {
    files: Vec<NamedResource>,
    environment: Vec<Variable>,
    pub(crate) resource: Resource,
}

impl Launch {
    /// `role` is in the keys that set its size. `files` are put in its working directory.
    pub async fn new(
        role: &str,
        config: &Config,
        staging: &Staging,
        files: &[&str],
        environment: &[(&str, &str)],
    ) -> Result<Launch> {
        let mib = config.parse(&format!("howdah.yarn.{role}.memory-mb"))?.unwrap_or(USUAL_MIB);
        let cores = config.parse(&format!("howdah.yarn.{role}.vcores"))?.unwrap_or(1);
        let environment =
            environment.iter().map(|(name, value)| Variable { name: (*name).into(), value: (*value).into() });
        let mut launch =
            Launch { files: Vec::new(), environment: environment.collect(), resource: Resource { mib, cores } };
        for name in files {
            launch.files.push(staging.resource(name).await?);
        }
        Ok(launch)
    }

    /// `command` is a line for a shell. `tokens` let the NodeManager fetch the files.
    pub(crate) fn context(&self, command: &str, tokens: &[Token]) -> LaunchContext {
        LaunchContext {
            resources: self.files.clone(),
            tokens: Token::write_all(tokens),
            environment: self.environment.clone(),
            command: vec![format!("exec {command} 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr")],
            tokens_configuration: None,
        }
    }
}
