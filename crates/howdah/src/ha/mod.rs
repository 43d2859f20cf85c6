//! `howdah ha`: the two daemons of NameNode high availability, and the commands that steer them.

mod status;

use std::path::PathBuf;

use ha::failover::Handover;
use ha::{Formatted, Nameservice};
use hadoop::{Config, Identity, KerberosOptions, LoginOptions};
use serde_json::{Value, json};
use store::Result;

use crate::exit::{Exit, invalid};
use crate::interrupt;
use crate::stdout::say_either;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each NameNode and JournalNode, and who holds the lock; exit 1 if a failover would not work now
    Status(Client),
    /// Make a standby the active NameNode, once it is seen to be fit
    Failover {
        /// The NameNode's id [default: the first standby that is fit]
        #[arg(long, value_name = "ID")]
        to: Option<String>,
        /// Only check, and say what would be done
        #[arg(short = 'n', long)]
        dry_run: bool,
        #[command(flatten)]
        client: Client,
    },
    /// Prepare ZooKeeper for the failover controllers; refused while a NameNode holds the lock
    FormatZk {
        /// Also forget which NameNode was last active, so that it will not be fenced
        #[arg(long)]
        force: bool,
        /// Only check, and say what would be done
        #[arg(short = 'n', long)]
        dry_run: bool,
        #[command(flatten)]
        client: Client,
    },
    /// Run in the place of `hdfs journalnode`
    Journalnode(Settings),
    /// Run in the place of `hdfs zkfc`, on a NameNode's host
    Zkfc(Choice),
}

#[derive(clap::Args)]
pub struct Settings {
    /// The Hadoop configuration directory [default: HADOOP_CONF_DIR]
    #[arg(long, value_name = "DIR")]
    conf: Option<PathBuf>,

    /// Set a Hadoop property
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    properties: Vec<String>,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Which one, where there are several [default: that of this host's NameNode, or fs.defaultFS]
    #[arg(long, value_name = "NAME")]
    nameservice: Option<String>,

    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Args)]
pub struct Client {
    #[command(flatten)]
    choice: Choice,

    /// Log in to Kerberos with this keytab [default: the ticket cache]
    #[arg(long, value_name = "FILE")]
    keytab: Option<PathBuf>,

    /// The Kerberos principal [default: the keytab's first]
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,

    /// The Kerberos ticket cache [default: KRB5CCNAME]
    #[arg(long, value_name = "CACHE")]
    ticket_cache: Option<String>,
}

impl Command {
    pub fn is_a_daemon(&self) -> bool {
        matches!(self, Command::Journalnode(_) | Command::Zkfc(_))
    }
}

impl Settings {
    fn config(&self) -> Result<Config> {
        let mut config = self.conf.as_deref().map_or_else(Config::from_env, Config::load)?;
        for property in &self.properties {
            let mistake = || invalid("-D takes KEY=VALUE");
            property.split_once('=').map(|(key, value)| config.set(key, value)).ok_or_else(mistake)?;
        }
        Ok(config)
    }
}

impl Choice {
    fn find(&self) -> Result<(Nameservice, Config)> {
        let mut config = self.settings.config()?;
        self.nameservice.iter().for_each(|name| config.set("dfs.nameservice.id", name));
        Ok((Nameservice::find(&config)?, config))
    }
}

impl Client {
    /// With `prefers_the_namenodes`, it logs in as the controller on this host would.
    fn log_in(self, prefers_the_namenodes: bool) -> Result<(Nameservice, Identity)> {
        let (nameservice, config) = self.choice.find()?;
        let account = if prefers_the_namenodes && self.keytab.is_none() && self.ticket_cache.is_none() {
            nameservice.local_account()?
        } else {
            None
        };
        let kerberos =
            KerberosOptions { keytab: self.keytab, principal: self.principal, ticket_cache: self.ticket_cache };
        let own = || Identity::new(&config, LoginOptions { kerberos, ..LoginOptions::from_env() });
        Ok((nameservice, account.map_or_else(own, |account| Ok(account.identity))?))
    }
}

pub async fn run(command: Command, as_json: bool) -> Result<Exit> {
    let print = |text: String, report: Value| say_either(as_json, report, text);
    match command {
        Command::Status(client) => {
            let (nameservice, identity) = client.log_in(false)?;
            let status = ha::status::of(&nameservice, &identity).await?;
            print(status::text(&status), json!(status))?;
            return Ok(if status.obstacles.is_empty() { Exit::Done } else { Exit::Failed });
        }
        Command::Failover { to, dry_run, client } => {
            let (nameservice, identity) = client.log_in(false)?;
            let handover = ha::failover::hand_over(&nameservice, &identity, to.as_deref(), dry_run).await?;
            print(handover_text(&handover, dry_run), json!(handover))?;
        }
        Command::FormatZk { force, dry_run, client } => {
            let (nameservice, identity) = client.log_in(true)?;
            let formatted = ha::format(&nameservice, &identity, force, dry_run).await?;
            print(format_text(&formatted, force, dry_run), json!(formatted))?;
        }
        Command::Journalnode(settings) => {
            let (stop, node) = (interrupt::listen()?, ha::journalnode::start(settings.config()?)?);
            let (address, url) = (node.address.to_string(), node.web_url.to_string());
            print(format!("listening on {address} and {url}"), json!({ "listening": address, "url": url }))?;
            node.until(stop.cancelled()).await?;
        }
        Command::Zkfc(choice) => {
            let (stop, controller) = (interrupt::listen()?, ha::controller::start(choice.find()?.0).await?);
            let address = controller.address.to_string();
            print(format!("listening on {address}"), json!({ "listening": address }))?;
            controller.until(stop.cancelled()).await;
        }
    }
    Ok(Exit::Done)
}

fn handover_text(Handover { from, to, fenced, .. }: &Handover, is_dry: bool) -> String {
    let (fences, takes) =
        if is_dry { ("would be fenced", "would take over") } else { ("was fenced", "has taken over") };
    let fenced = String::from_iter(fenced.iter().map(|id| format!("{id} {fences}\n")));
    match from {
        Some(from) if from == to => format!("{to} is active already"),
        Some(from) => format!("{fenced}{to} {takes} from {from}"),
        None => format!("{fenced}{to} {takes}"),
    }
}

fn format_text(Formatted { znode, existed, last_active }: &Formatted, force: bool, is_dry: bool) -> String {
    let is = if is_dry { "would be" } else { "is" };
    match last_active {
        Some(id) if force => format!("{znode} {is} cleared of its record that {id} was last active"),
        Some(id) => format!("{znode} was prepared already; its record that {id} was last active {is} kept"),
        None if *existed => format!("{znode} was prepared already"),
        None => format!("{znode} {is} prepared"),
    }
}
