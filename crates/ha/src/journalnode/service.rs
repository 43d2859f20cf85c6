//! The calls of NameNodes and of other JournalNodes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use ha_rules::journal::{Acceptance, Error, Journal, Prepared};
use hadoop::rpc;
use hadoop::rpc::serve::{Exception, Handler, Offer, Reply, Request};
use metadata::JOURNALNODE;
use metadata::edits::Layout;

use super::Node;
use super::disk::LocalDisk;
use super::hosted::Hosted;
use super::messages::*;

pub(super) const PEERS: rpc::Service =
    rpc::Service { protocol: "org.apache.hadoop.hdfs.qjournal.protocol.InterQJournalProtocol", ..JOURNALNODE };
pub(super) const PEERS_CALL: &str = "getEditLogManifestFromJournal";

pub(super) const OFFERS: [Offer; 2] = [
    Offer {
        service: JOURNALNODE,
        acl_key: "security.qjournal.service.protocol.acl",
        client_principal_key: Some("dfs.namenode.kerberos.principal"),
    },
    Offer {
        service: PEERS,
        acl_key: "security.interqjournal.service.protocol.acl",
        client_principal_key: Some(JOURNALNODE.principal_key),
    },
];

type Answer<T = Reply> = Result<T, Exception>;

impl Handler for Node {
    fn call(&self, protocol: &str, method: &str, _: &str, request: Request) -> Answer {
        match (protocol == PEERS.protocol, method) {
            (false, "journal") => self.append(request.read()?),
            (true, PEERS_CALL) | (false, "getEditLogManifest") => self.list(request.read()?),
            (true, _) => Err(Exception::unknown_method(method)),
            (false, "getJournaledEdits") => {
                let Tail { journal, since, most, nameservice } = request.read()?;
                let (count, log) = self.on(&journal, &nameservice, |it| it.recent_edits(since, most))?;
                Ok(Reply::of(Edits { count, log }))
            }
            _ => self
                .answer_a_writer(method, request)
                .inspect_err(|it| tracing::warn!("{method} is refused: {}", it.message)),
        }
    }
}

impl Node {
    fn answer_a_writer(&self, method: &str, request: Request) -> Answer {
        Ok(match method {
            "getJournalState" => {
                let JournalOnly { journal, nameservice } = request.read()?;
                let promised = self.on(&journal, &nameservice, |it| it.position())?.promised;
                Reply::of(JournalState { promised, web_port: self.web_port(), web_url: self.web_origin() })
            }
            "newEpoch" => {
                let NewEpoch { journal, namespace, epoch, nameservice } = request.read()?;
                let value = self.on(&journal, &nameservice, |it| it.new_epoch(&namespace.storage.into(), epoch))?;
                tracing::info!("{} has promised epoch {epoch}", journal.name);
                Reply::of(Value { value })
            }
            "heartbeat" => {
                let AtTxId { caller, .. } = request.read()?;
                self.on(&caller.journal, &caller.nameservice, |it| it.heartbeat(caller.stamp())).map(Reply::of)?
            }
            "startLogSegment" => {
                let Start { caller, start, layout } = request.read()?;
                let start = |it: &mut Journal<_>| it.start_segment(caller.stamp(), start, layout.map(Layout));
                self.on(&caller.journal, &caller.nameservice, start).map(Reply::of)?
            }
            "finalizeLogSegment" => {
                let Finalize { caller, start, end } = request.read()?;
                self.on(&caller.journal, &caller.nameservice, |it| it.finalize(caller.stamp(), start, end))
                    .map(Reply::of)?
            }
            "purgeLogs" => {
                let AtTxId { caller, txid } = request.read()?;
                self.on(&caller.journal, &caller.nameservice, |it| it.purge(caller.stamp(), txid)).map(Reply::of)?
            }
            "prepareRecovery" => {
                let AtTxId { caller, txid } = request.read()?;
                let Prepared { segment, accepted_in, writer, committed } =
                    self.on(&caller.journal, &caller.nameservice, |it| it.prepare(caller.stamp(), txid))?;
                Reply::of(Promise { segment: segment.map(Into::into), accepted_in, writer, committed })
            }
            "acceptRecovery" => self.accept(request.read()?).map(Reply::of)?,
            _ => return self.answer_an_administrator(method, request),
        })
    }

    fn answer_an_administrator(&self, method: &str, request: Request) -> Answer {
        let number = |value: u64| Ok(Reply::of(Value { value: Some(value) }));
        match method {
            "isFormatted" => {
                let JournalOnly { journal, nameservice } = request.read()?;
                let hosted = self.journal(&journal.name, nameservice.as_deref(), false).map_err(Exception::io)?;
                let is_formatted = hosted.map(|hosted| hosted.run(|it| Ok(it.storage().is_ok()))).transpose()?;
                return number((is_formatted == Some(true)).into());
            }
            "getJournalCTime" => {
                let JournalOnly { journal, nameservice } = request.read()?;
                return number(self.on(&journal, &nameservice, |it| Ok(it.storage()?.ctime.unwrap_or(0)))?);
            }
            "canRollBack" => {
                let CanRollBack { journal, previous, layout, nameservice } = request.read()?;
                return number(
                    self.on(&journal, &nameservice, |it| it.can_roll_back(previous.namespace, Layout(layout)))?.into(),
                );
            }
            "format" => {
                let Format { journal, namespace, nameservice, force } = request.read()?;
                self.journal(&journal.name, nameservice.as_deref(), true).map_err(Exception::io)?;
                // A NameNode that knows no `force` has asked its operator, and its own JournalNodes take that for enough.
                self.on(&journal, &nameservice, |it| it.format(&namespace.storage.into(), force.unwrap_or(true)))?;
            }
            "doUpgrade" => {
                let Upgrade { journal, storage } = request.read()?;
                self.on(&journal, &None, |it| it.finish_upgrade(Layout(storage.layout.cast_signed()), storage.ctime))?;
            }
            "doPreUpgrade" | "doFinalize" | "doRollback" => {
                let JournalOnly { journal, nameservice } = request.read()?;
                self.on(&journal, &nameservice, |it| match method {
                    "doPreUpgrade" => it.begin_upgrade(),
                    "doFinalize" => it.finalize_upgrade(),
                    _ => it.roll_back(),
                })?;
            }
            "discardSegments" => {
                let Discard { journal, first, nameservice } = request.read()?;
                self.on(&journal, &nameservice, |it| it.discard_from(first))?;
            }
            _ => return Err(Exception::unknown_method(method)),
        }
        tracing::info!("{method} is done");
        Ok(Reply::of(()))
    }

    fn append(&self, Append { caller, first, count, records, segment }: Append) -> Answer {
        let (hosted, began) = (self.find(&caller.journal, &caller.nameservice)?, Instant::now());
        let outcome = hosted.run(|it| it.append(caller.stamp(), segment, first, count, &records));
        outcome.inspect_err(|refusal| tracing::warn!("edits are refused: {}", refusal.message))?;
        hosted.counts.batches.fetch_add((count > 0).into(), Relaxed);
        hosted.counts.edits.fetch_add(count.into(), Relaxed);
        hosted.counts.bytes.fetch_add(records.len() as u64, Relaxed);
        hosted.counts.writing_nanos.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        Ok(Reply::of(()))
    }

    fn list(&self, List { journal, since, with_the_unfinished, nameservice }: List) -> Answer {
        let (segments, at) =
            self.on(&journal, &nameservice, |it| Ok((it.manifest(since, with_the_unfinished)?, it.position()?)))?;
        let (segments, committed) = (segments.into_iter().map(Into::into).collect(), at.committed.unwrap_or(NO_TXID));
        let manifest = Manifest { segments, committed };
        Ok(Reply::of(Listing { manifest, web_port: self.web_port(), web_url: self.web_origin() }))
    }

    fn accept(&self, Accept { caller, chosen, source }: Accept) -> Answer<()> {
        let (hosted, stamp, chosen) = (self.find(&caller.journal, &caller.nameservice)?, caller.stamp(), chosen.into());
        if hosted.run(|it| it.accept(stamp, chosen))? == Acceptance::NeedsCopy {
            let source = source.parse().map_err(Exception::io)?;
            let copy = self.runtime.block_on(self.fetch(&hosted, &source, chosen, None)).map_err(Exception::io)?;
            hosted.run(|it| it.accept_copy(stamp, chosen, &copy.verified))?;
        }
        tracing::info!("{} has accepted {chosen}", hosted.name);
        Ok(())
    }

    fn find(&self, journal: &JournalId, nameservice: &Option<String>) -> Answer<Arc<Hosted>> {
        let hosted = self.journal(&journal.name, nameservice.as_deref(), false).map_err(Exception::io)?;
        hosted.ok_or_else(|| exception(&journal.name, Error::NotFormatted))
    }

    fn on<T>(
        &self,
        journal: &JournalId,
        nameservice: &Option<String>,
        work: impl FnOnce(&mut Journal<LocalDisk>) -> Result<T, Error>,
    ) -> Answer<T> {
        self.find(journal, nameservice)?.run(work)
    }

    fn web_port(&self) -> u32 {
        self.web_url.port_or_known_default().unwrap_or_default().into()
    }

    /// Java wants to see the port, even if it is the scheme's own.
    fn web_origin(&self) -> String {
        format!("{}://{}:{}", self.web_url.scheme(), self.web_url.host_str().unwrap_or_default(), self.web_port())
    }
}

impl Hosted {
    fn run<T>(&self, work: impl FnOnce(&mut Journal<LocalDisk>) -> Result<T, Error>) -> Answer<T> {
        self.with(work).map_err(|error| {
            self.counts.refusals.fetch_add(matches!(error, Error::Refused(_) | Error::OutOfSync(_)).into(), Relaxed);
            exception(&self.name, error)
        })
    }
}

fn exception(journal: &str, error: Error) -> Exception {
    let class = match error {
        Error::NotFormatted => "org.apache.hadoop.hdfs.qjournal.protocol.JournalNotFormattedException",
        Error::OutOfSync(_) => "org.apache.hadoop.hdfs.qjournal.protocol.JournalOutOfSyncException",
        Error::Beyond(_) => "org.apache.hadoop.hdfs.qjournal.server.NewerTxnIdException",
        Error::NotRecent(_) => "org.apache.hadoop.hdfs.qjournal.server.JournaledEditsCache$CacheMissException",
        Error::Refused(_) | Error::Disk(_) => "java.io.IOException",
    };
    Exception::new(class, format_args!("journal {journal}: {error}"))
}
