//! Makes a nameservice's place in ZooKeeper, for `howdah ha format-zk`.

use hadoop::Identity;
use serde::Serialize;
use store::Result;

use crate::election::Election;
use crate::zookeeper::{self, Change, Session};
use crate::{Nameservice, refused};

#[derive(Serialize)]
pub struct Formatted {
    pub znode: String,
    pub existed: bool,
    /// The NameNode that was last active, whose record is cleared or kept.
    pub last_active: Option<String>,
}

/// Makes the nameservice's znode, or renews its ACL. Only with `force` does it forget who was last active.
pub async fn format(nameservice: &Nameservice, identity: &Identity, force: bool, is_dry: bool) -> Result<Formatted> {
    let election = Election::of(nameservice, identity)?;
    let session = election.join().await?;
    let outcome = prepare(&election, &session, force, is_dry).await;
    session.close().await;
    outcome.map_err(|error| error.at(&election.parent))
}

async fn prepare(election: &Election, session: &Session, force: bool, is_dry: bool) -> Result<Formatted> {
    let Election { parent, lock, crumb, .. } = election;
    let held = |holder: &str| refused(format_args!("{holder} holds the lock; stop the failover controllers first"));
    if let Some(holder) = Election::named_in(session, lock).await? {
        return Err(held(&holder));
    }
    let (existed, last_active) = (session.stat(parent).await?.is_some(), Election::named_in(session, crumb).await?);
    let paths = parent.match_indices('/').skip(1).map(|(end, _)| &parent[..end]).chain([&**parent]);
    for path in paths.filter(|_| !is_dry) {
        let outcome = match session.stat(path).await? {
            Some(_) => session.set_acl(path).await,
            None => session.change(&[Change::Create { path, data: &[], is_ephemeral: false }]).await,
        };
        // What is above may be another's.
        outcome.or_else(|error| if path == parent { Err(error) } else { Ok(()) })?;
    }
    if !force && !is_dry && last_active.is_some() {
        session.set_acl(crumb).await?;
    }
    if force && !is_dry && last_active.is_some() {
        // Taking the lock in the same step shows that nobody has come since.
        let [clear, release] = [crumb, lock].map(|path| Change::Delete { path, version: None });
        match session.change(&[Change::Create { path: lock, data: &[], is_ephemeral: false }, clear, release]).await {
            Err(zookeeper::Error::Exists) => return Err(held("a NameNode")),
            outcome => outcome?,
        }
    }
    Ok(Formatted { znode: parent.clone(), existed, last_active })
}
