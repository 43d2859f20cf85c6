//! Whether a nameservice's controllers and its shared edits answer.

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hadoop::{Dialer, Identity};
use store::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::journalnode::messages::{JournalId, JournalOnly, JournalState};
use crate::nameservice::{Member, Nameservice, SharedEdits};
use crate::remote::{By, PATIENCE, Remote};

impl Nameservice {
    pub(crate) fn journal_named(&self, journal: &str) -> JournalOnly {
        JournalOnly { journal: JournalId { name: journal.into() }, nameservice: Some(self.name.clone()) }
    }

    /// `up`, `down`, or `out` of the election.
    ///
    /// Java's has no call that only asks, but any RPC server answers HTTP, and needs no login for it.
    pub(crate) async fn controller_of(&self, member: &Member) -> Option<&'static str> {
        let dialer = Dialer::new(&member.config).ok().filter(|_| self.is_automatic)?;
        let mut page = Vec::new();
        let asking = async {
            let mut socket = dialer.connect(&member.controller.host, member.controller.port).await?;
            socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
            socket.take(1 << 16).read_to_end(&mut page).await
        };
        // Java's hangs up with the request unread, which can reset the connection before its answer is read.
        let was_reset =
            matches!(timeout(PATIENCE, asking).await, Ok(Err(it)) if it.kind() == std::io::ErrorKind::ConnectionReset);
        let page = String::from_utf8_lossy(&page);
        let is_out = page.lines().any(|line| line.starts_with("howdah_zkfc_in_election") && line.ends_with(" 0"));
        Some(if is_out {
            "out"
        } else if was_reset || page.starts_with("HTTP") {
            "up"
        } else {
            "down"
        })
    }

    /// Why a NameNode could not write its edits, as far as this host can see. A controller logs in as its
    /// NameNode does, so what it is refused, the NameNode would be.
    pub(crate) async fn check_shared_edits(&self, identity: &Identity, by: By) -> Result<(), String> {
        let (journal, nodes) = match &self.shared_edits {
            Some(SharedEdits::Quorum { journal, nodes }) => (self.journal_named(journal), nodes),
            Some(SharedEdits::Directory(dir)) if self.local.is_some() => {
                let version = dir.join("current/VERSION");
                return match timeout(PATIENCE, tokio::task::spawn_blocking(move || version.try_exists())).await {
                    // One who may not look learns nothing.
                    Ok(Ok(Ok(true))) => Ok(()),
                    Ok(Ok(Err(cause)))
                        if matches!(by, By::User) && cause.kind() == std::io::ErrorKind::PermissionDenied =>
                    {
                        Ok(())
                    }
                    _ => Err(format!("the shared edits in {} cannot be read; check the mount", dir.display())),
                };
            }
            _ => return Ok(()),
        };
        let serves = async |node| {
            let Ok(remote) = Remote::new(metadata::JOURNALNODE, node, identity, self.config()) else { return false };
            let state = remote.call::<JournalState>("getJournalState", &journal, PATIENCE).await;
            state.err().is_none_or(|it| matches!(by, By::User) && it.is_of_the_policy())
        };
        let (mut asked, mut serving) = (FuturesUnordered::from_iter(nodes.iter().map(serves)), 0);
        while let Some(serves) = asked.next().await {
            serving += usize::from(serves);
            if serving > nodes.len() / 2 {
                return Ok(());
            }
        }
        Err(format!("only {serving} of {} JournalNodes serve the journal", nodes.len()))
    }
}
