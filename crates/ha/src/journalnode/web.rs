//! The JournalNode's web ports, from which NameNodes and other JournalNodes read segments.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use ha_rules::journal::{Download, File};
use hadoop::http::{Spnego, server_tls_settings};
use hadoop::{Address, Config, principal_on};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use reqwest::Url;
use store::Result;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use super::disk::LocalFile;
use super::{Node, own_address};
use crate::nameservice::{RPC_ADDRESS, address, views};
use crate::{failed, listen};

/// With those of the RPC port they stay under the usual limit on descriptors, which the journals need too.
const MOST_CONNECTIONS: usize = 100;
const PATIENCE: Duration = Duration::from_secs(30);
const CHUNK: u64 = 128 << 10;

type Parameters = HashMap<String, String>;
type Refusal = (StatusCode, String);

pub(super) struct Ports {
    listeners: Vec<(TcpListener, Option<TlsAcceptor>)>,
    /// What NameNodes are told: the plain port, unless there is none.
    pub url: Url,
}

struct Site {
    node: Arc<Node>,
    spnego: Option<Spnego>,
    /// Beside the JournalNode's own user.
    readers: Vec<String>,
}

impl Ports {
    pub fn bind(config: &Config) -> Result<Ports> {
        let schemes =
            config.read("dfs.http.policy", "HTTP_ONLY, HTTPS_ONLY or HTTP_AND_HTTPS", |policy| {
                match &*policy.to_uppercase() {
                    "HTTP_ONLY" => Some(&["http"][..]),
                    "HTTPS_ONLY" => Some(&["https"][..]),
                    "HTTP_AND_HTTPS" => Some(&["http", "https"][..]),
                    _ => None,
                }
            })?;
        let (mut listeners, mut urls) = (Vec::new(), Vec::new());
        for &scheme in schemes.unwrap_or(&["http"]) {
            let is_https = scheme == "https";
            let (named, bound) = own_address(config, scheme, 8480 + u16::from(is_https))?;
            let listener = listen(&bound, &format!("dfs.journalnode.{scheme}-address"))?;
            let listener =
                listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener)).map_err(failed)?;
            let port = listener.local_addr().map_err(failed)?.port();
            urls.push(metadata::web_url(is_https, &Address { port, ..named }).map_err(failed)?);
            listeners.push((
                listener,
                is_https.then(|| server_tls_settings(config)).transpose()?.map(|it| Arc::new(it).into()),
            ));
        }
        Ok(Ports { listeners, url: urls.swap_remove(0) })
    }

    pub fn serve(self, node: &Arc<Node>) -> Result<()> {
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
        let router = Router::new().fallback(answer).with_state(Arc::new(site));
        self.listeners.into_iter().for_each(|(listener, tls)| _ = tokio::spawn(accept(listener, tls, router.clone())));
        Ok(())
    }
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

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let mut by_host = HashMap::<_, Arc<()>>::new();
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((socket, client)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        by_host.retain(|_, share| Arc::strong_count(share) > 1);
        let share = by_host.entry(client.ip()).or_default().clone();
        if Arc::strong_count(&share) > MOST_CONNECTIONS / 4 {
            continue;
        }
        let (tls, router, _) = (tls.clone(), router.clone(), socket.set_nodelay(true));
        // Or a reader that has vanished in the middle of a segment would keep its place.
        let _ = socket2::SockRef::from(&socket).set_tcp_user_timeout(Some(20 * PATIENCE));
        tokio::spawn(async move {
            let _held = (place, share);
            let Some(tls) = tls else { return converse(socket, router).await };
            if let Ok(Ok(secured)) = timeout(PATIENCE, tls.accept(socket)).await {
                converse(secured, router).await;
            }
        });
    }
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = http1::Builder::new();
    // Hadoop's client looks some headers up by their exact spelling.
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).title_case_headers(true);
    let _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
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
