//! The JournalNode's pages, from which NameNodes and other JournalNodes read segments.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use ha_rules::journal::{Download, File};
use hadoop::http::Spnego;
use hadoop::{Config, principal_on};
use store::Result;
use tokio::task::spawn_blocking;

use super::Node;
use super::disk::LocalFile;
use crate::nameservice::{RPC_ADDRESS, address, views};

const CHUNK: u64 = 128 << 10;

type Parameters = HashMap<String, String>;
type Refusal = (StatusCode, String);

struct Site {
    node: Arc<Node>,
    spnego: Option<Spnego>,
    /// Beside the JournalNode's own user.
    readers: Vec<String>,
}

pub(super) fn router(node: &Arc<Node>) -> Result<Router> {
    let (mut site, config) = (Site { node: node.clone(), spnego: None, readers: Vec::new() }, &node.config);
    if node.account.identity.is_secure() {
        let keys = [
            "dfs.web.authentication.kerberos.keytab",
            "hadoop.http.authentication.kerberos.keytab",
            "dfs.journalnode.keytab.file",
        ];
        let keytabs = keys.into_iter().filter_map(|key| config.get(key).ok().flatten());
        (site.spnego, site.readers) =
            (Some(Spnego::new(keytabs.map(Into::into).collect())), namenode_principals(config)?);
    }
    Ok(Router::new().fallback(answer).with_state(Arc::new(site)))
}

fn namenode_principals(config: &Config) -> Result<Vec<String>> {
    let mut sources = vec![(config.clone(), "dfs.secondary.namenode", "dfs.namenode.secondary.http-address")];
    for nameservice in config.list("dfs.nameservices")? {
        sources.extend(views(config, &nameservice)?.into_iter().map(|(_, view)| (view, "dfs.namenode", RPC_ADDRESS)));
    }
    let mut principals = Vec::new();
    for (view, role, address_key) in sources {
        let host = address(&view, address_key).ok().flatten().map_or_else(|| "0.0.0.0".into(), |it| it.host);
        principals.extend(view.get(&format!("{role}.kerberos.principal"))?.map(|it| principal_on(&it, &host)));
    }
    Ok(principals)
}

/// A journal may be waiting for its disk.
async fn answer(
    State(site): State<Arc<Site>>,
    method: Method,
    uri: Uri,
    Query(query): Query<Parameters>,
    headers: HeaderMap,
) -> Response {
    let answering = spawn_blocking(move || match uri.path() {
        "/getJournal" => site.log_in_and_read(&method, &query, &headers).into_response(),
        "/metrics" => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], site.node.metrics_page()).into_response(),
        "/jmx" => {
            let beans = site.node.beans(query.get("qry").map(String::as_str));
            ([(header::CONTENT_TYPE, "application/json")], beans.to_string()).into_response()
        }
        _ => (StatusCode::NOT_FOUND, "A JournalNode serves /getJournal, /metrics and /jmx.\n").into_response(),
    });
    answering.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Site {
    fn log_in_and_read(&self, method: &Method, query: &Parameters, headers: &HeaderMap) -> Result<Response, Refusal> {
        let Some(spnego) = &self.spnego else { return self.read(query) };
        let admitted = spnego.admit(headers).map_err(|cause| {
            tracing::warn!("a reader's ticket is refused: {cause}");
            (StatusCode::FORBIDDEN, cause)
        })?;
        let Some(admitted) = admitted else {
            return Ok((StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Negotiate")]).into_response());
        };
        let account = &self.node.account;
        let is_own = || account.user_of(&admitted.principal).is_some_and(|user| user == account.identity.user());
        let response = match *method {
            // Hadoop's client logs in with this, and then asks with the cookie.
            Method::OPTIONS => Ok(().into_response()),
            _ if self.readers.contains(&admitted.principal) || is_own() => self.read(query),
            _ => Err((StatusCode::FORBIDDEN, "Only NameNodes and JournalNodes may read a journal".into())),
        };
        Ok((admitted.headers, response).into_response())
    }

    fn read(&self, query: &Parameters) -> Result<Response, Refusal> {
        let (failure, text) =
            (|cause: String| (StatusCode::INTERNAL_SERVER_ERROR, cause), |key| query.get(key).map(String::as_str));
        let wanted = text("jid").zip(text("segmentTxId").and_then(|it| it.parse().ok()));
        let (name, start) = wanted.ok_or((StatusCode::BAD_REQUEST, "jid and segmentTxId are needed".into()))?;
        let absent = || (StatusCode::NOT_FOUND, format!("No edit log found starting at txid {start}"));
        let hosted = self.node.journal(name, None, false).map_err(|it| failure(it.to_string()))?.ok_or_else(absent)?;
        if let Some(theirs) = text("storageInfo") {
            let mut fields = theirs.splitn(4, ':');
            let (namespace, cluster) = (fields.nth(1).and_then(|it| it.parse().ok()), fields.nth(1));
            let checked = hosted.with(|it| it.check_file_system(namespace.unwrap_or(0), cluster.unwrap_or_default()));
            checked.map_err(|cause| (StatusCode::FORBIDDEN, cause.to_string()))?;
        }
        let may_be_unfinished = !text("inProgressOk").is_some_and(|it| it.eq_ignore_ascii_case("false"));
        let download = hosted.with(|it| it.download(start, may_be_unfinished)).map_err(|it| failure(it.to_string()))?;
        let Download { name, file, length } = download.ok_or_else(absent)?;
        let headers = [
            ("content-type", "application/octet-stream".into()),
            ("content-length", length.to_string()),
            ("content-disposition", format!("attachment; filename={name}")),
            ("x-image-edits-name", name),
        ];
        Ok((headers, body(file, length)).into_response())
    }
}

fn body(file: LocalFile, length: u64) -> Body {
    Body::from_stream(stream::try_unfold((file, 0), move |(file, offset)| async move {
        let read = move || {
            let bytes = file.read(offset, CHUNK.min(length - offset) as usize)?;
            let next = offset + bytes.len() as u64;
            io::Result::Ok((next > offset).then_some((bytes, (file, next))))
        };
        spawn_blocking(read).await?
    }))
}
