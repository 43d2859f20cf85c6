//! The servers that have the records of one file system, in whichever release of Hadoop.

mod gather;
mod hadoop1;
mod nameservice;

use hadoop::{Config, Identity};

pub use self::hadoop1::Hadoop1;
pub use self::nameservice::{NameNode, Nameservice, Survey};
use crate::calls::{JOURNALNODE, NAMENODE, Server};
use crate::locate::{self, Servers};
use crate::old_rpc::OldRpc;
use crate::{Result, Web};

pub enum Cluster {
    Hadoop1(Hadoop1),
    Later(Nameservice),
}

impl Cluster {
    /// `name` is from [`crate::name_of`].
    pub async fn find(name: &str, config: &Config, identity: &Identity) -> Result<Cluster> {
        let (web, server) =
            (Web::new(identity, config)?, |service, address| Server::new(service, address, identity, config));
        Ok(match locate::servers(name, config, &web).await? {
            Servers::Hadoop1(url, rpc) => {
                let rpc =
                    rpc.filter(|_| !identity.is_secure()).map(|it| OldRpc::new(it, identity, config)).transpose()?;
                Cluster::Hadoop1(Hadoop1 { web, url, rpc })
            }
            Servers::Later { name, namenodes, journal } => {
                let namenodes = namenodes.into_iter().map(|(url, rpc)| Ok((url, server(NAMENODE, rpc)?)));
                let nodes = journal.iter().flat_map(|it| &it.nodes).map(|node| server(JOURNALNODE, node.clone()));
                let nodes = nodes.collect::<Result<_>>()?;
                let (namenodes, journal) = (namenodes.collect::<Result<_>>()?, journal.map(|it| (it, nodes)));
                Cluster::Later(Nameservice { name, web, namenodes, journal })
            }
        })
    }
}
