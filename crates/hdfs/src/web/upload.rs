//! The request that creates a file and carries its bytes.

use std::pin::pin;
use std::sync::{Once, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use hadoop::Address;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use reqwest::{Body, Url};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::{sleep, timeout};

use super::call::{Call, Reply};
use super::data::address_of;
use super::refusal::Fault;
use super::{Client, Layout, Shared, put};
use crate::{Error, Result};

/// A DataNode serves them all on a few threads, which each wait for one file at a time.
const UPLOADS_AT_ONCE: usize = 48;

pub(super) struct Uploads {
    /// A gateway that takes the bytes itself need not be asked where to send them.
    gateway: OnceLock<Address>,
    unsynced: Once,
    turns: Semaphore,
}

impl Default for Uploads {
    fn default() -> Uploads {
        Uploads { gateway: OnceLock::new(), unsynced: Once::new(), turns: Semaphore::new(UPLOADS_AT_ONCE) }
    }
}

impl Client {
    /// Returns whether the server was told to create no parent, and knows what that means.
    pub(super) async fn upload(
        &self,
        path: &str,
        layout: Layout,
        length: u64,
        body: impl Stream<Item = Bytes>,
    ) -> Result<bool> {
        let Shared { service, uploads, .. } = &*self.0;
        let _turn = uploads.turns.acquire().await;
        let call = || {
            let call = put("CREATE", path).with("overwrite", false).with("permission", format!("{:o}", layout.mode));
            let call = call.with_any("blocksize", layout.block_size).with_any("replication", layout.replication);
            call.with("createparent", false).with("createflag", "CREATE,SYNC_BLOCK")
        };
        let datanode = self.datanode_for(&call).await?;
        // A NameNode passes on only the parameters that it knows.
        let takes_flags = datanode.as_ref().is_some_and(|url| url.query_pairs().any(|(name, _)| name == "createflag"));
        if !takes_flags {
            uploads.unsynced.call_once(|| {
                let servers = self.servers().join(",");
                tracing::warn!("{servers} cannot be told to sync files; set dfs.datanode.synconclose on its DataNodes");
            });
        }
        let call = call().with("data", true);
        let (node, mut request) = match (&datanode, uploads.gateway.get()) {
            (Some(url), _) => (address_of(url), service.onward(url.clone(), &call)?),
            (None, Some(gateway)) => {
                (gateway.clone(), service.request(gateway, &call).map_err(|fault| service.blame(gateway, fault))?)
            }
            (None, None) => return Err(Error::Unexpected("did not say where to send a file")),
        };
        let (sender, mut receiver) = mpsc::channel::<Bytes>(1);
        let bytes = stream::poll_fn(move |context| receiver.poll_recv(context));
        *request.body_mut() = Some(Body::wrap_stream(bytes.map(Ok::<_, std::convert::Infallible>)));
        request.headers_mut().insert(CONTENT_LENGTH, length.into());
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/octet-stream"));
        let exchange = async {
            let response = match datanode {
                Some(_) => service.http.execute(request).await,
                None => service.log_in(request, &call).await,
            };
            service.receive(response.map_err(|error| Fault::of_transport(error, &node))?, &call, &node).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = exchange => outcome,
            fault = feed(body, sender, service.silence_limit) => Err(fault),
        };
        outcome.map_err(|fault| service.blame(&node, fault))?.content().map(|_| takes_flags)
    }

    /// Nothing if the server takes the bytes itself.
    async fn datanode_for(&self, call: impl Fn() -> Call) -> Result<Option<Url>> {
        let Shared { service, uploads, .. } = &*self.0;
        if uploads.gateway.get().is_some() {
            return Ok(None);
        }
        let (_, Reply::Redirect(url)) = self.direct(call).await? else { return Ok(None) };
        if !url.query_pairs().any(|(name, _)| name == "data") {
            return Ok(Some(url));
        }
        // Behind a proxy, a gateway names itself wrongly.
        uploads.gateway.get_or_init(|| service.endpoint.servers[0].clone());
        Ok(None)
    }
}

/// Returns only when the server has taken nothing, or given no answer, for too long.
async fn feed(body: impl Stream<Item = Bytes>, sender: mpsc::Sender<Bytes>, silence_limit: Duration) -> Fault {
    let mut body = pin!(body);
    while let Some(bytes) = body.next().await {
        match timeout(silence_limit, sender.send(bytes)).await {
            Ok(Ok(())) => {}
            // The server has answered early.
            Ok(Err(_)) => break,
            Err(_) => return Fault::Lost(format!("it took nothing for {silence_limit:?}")),
        }
    }
    drop(sender);
    // It closes the file first, and may have to wait for other uploads.
    sleep(2 * silence_limit).await;
    Fault::Lost(format!("no answer within {:?}", 2 * silence_limit))
}
