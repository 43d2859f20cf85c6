//! `howdah attach`.

use std::io;

use hadoop::Dialer;
use store::{Credentials, Result};
use yarn::{ApplicationId, Staging};

use super::KEY;
use super::follow::Application;
use crate::exit::invalid;
use crate::log;
use crate::side::Side;
use crate::watch::watch;

#[derive(clap::Args)]
pub struct Arguments {
    /// As the command printed it, such as application_1767225600000_0042
    application: ApplicationId,

    #[command(flatten)]
    side: Side,
}

pub async fn run(Arguments { application: id, side }: Arguments) -> Result<u8> {
    let config = yarn::configure(side.config()?)?;
    let identity = side.identity(&config)?;
    let (client, dialer) = (yarn::Client::new(&config, &identity)?, Dialer::new(&config)?);
    if !client.report(&id).await?.is_some_and(|report| report.is_howdahs()) {
        return Err(invalid("this YARN knows no such run of howdah; check the name, and --conf").at(id));
    }
    let staging = Staging::of(&id, &Staging::home(&config, identity.user())?, &(config, identity))?;
    let key = staging.read(KEY).await?.map(|bytes| crew::decode(&bytes)).transpose()?;
    let application = Application { id, client, staging, dialer, key };
    watch(|watch| async move { application.follow(&watch, &mut io::stdout(), &|line| log::line(line)).await }).await?
}
