//! Downloads from a NameNode or a JournalNode. A refusal or a short reply is an error with its cause.

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use hadoop::{Address, Config, Identity, http};
use hyper::ext::ReasonPhrase;
use reqwest::{Method, Request, Response, StatusCode, Url};

use crate::{Error, ErrorKind, Result, locate};

const LONGEST_PAGE: usize = 8 << 20;
const LONGEST_REASON: usize = 300;
/// A server logs a stack trace when a client hangs up, so a rest of this size is read though nobody wants it.
const LONGEST_REST: u64 = 4 << 20;

#[derive(Clone)]
pub struct Web(http::Client);

pub struct Download {
    response: Response,
    /// The server, and the thing.
    pub about: String,
    /// If the server has told it.
    pub length: Option<u64>,
    pub received: u64,
}

impl Web {
    pub fn new(identity: &Identity, config: &Config) -> Result<Web> {
        let timeout = config.timeout("dfs.image.transfer.timeout", Duration::from_secs(60))?;
        Ok(Web(http::Client::new(identity, config, timeout)?))
    }

    async fn ask(&self, url: &Url, thing: &str, logs_in: bool) -> Result<Download> {
        let (request, about) = (Request::new(Method::GET, url.clone()), format!("{thing} from {}", url.authority()));
        let response = if logs_in { self.0.send(request, None).await } else { self.0.execute(request).await };
        let response = response.map_err(|cause| {
            let advice = if matches!(cause, http::Error::Unreachable(_)) {
                "; check that it is running, and its web port"
            } else {
                ""
            };
            ErrorKind::Unreachable.saying(format_args!("cannot get {about}: {cause}{advice}"))
        })?;
        Ok(Download { length: response.content_length(), response, about, received: 0 })
    }

    pub async fn get(&self, url: &Url, thing: &str) -> Result<Download> {
        self.ask(url, thing, true).await?.unless_refused().await
    }

    /// Up to Hadoop 2.3 the path is `/getimage`.
    pub(crate) async fn transfer(&self, namenode: &Url, query: &str, thing: &str) -> Result<Download> {
        let download = self.ask(&at(namenode, "imagetransfer", query), thing, true).await?;
        match download.response.status() {
            StatusCode::NOT_FOUND => self.get(&at(namenode, "getimage", query), thing).await,
            _ => download.unless_refused().await,
        }
    }

    /// A page that most clusters show to anyone, so that they prove nothing to one who logs in. Nothing if it has none.
    async fn page(&self, url: &Url, thing: &str) -> Result<Option<String>> {
        let mut download = self.ask(url, thing, false).await?;
        if matches!(download.response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            download = self.ask(url, thing, true).await?;
        }
        if download.response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        download.unless_refused().await?.text().await.map(Some)
    }

    pub(crate) async fn configuration(&self, namenode: &Url) -> Result<Option<Config>> {
        let page = self.page(&at(namenode, "conf", ""), "the configuration").await?;
        let Some(document) = page.as_deref().and_then(|text| roxmltree::Document::parse(text).ok()) else {
            return Ok(None);
        };
        let mut config = Config::default();
        for property in document.descendants().filter(|node| node.has_tag_name("property")) {
            let text = |tag| property.children().find(|node| node.has_tag_name(tag)).and_then(|node| node.text());
            // A variable could be looked up in this host's environment, and then sent to where the server says.
            if let Some((name, value)) = text("name").zip(text("value")).filter(|(_, it)| !it.contains("${")) {
                config.set(name, value);
            }
        }
        Ok(Some(config))
    }

    /// Nothing until the NameNode has loaded its image and edits.
    pub async fn files_and_directories(&self, namenode: SocketAddr) -> Result<Option<u64>> {
        let namenode = locate::web_url(false, &Address { host: namenode.ip().to_string(), port: namenode.port() })?;
        Ok(self.bean(&namenode, "NameNode", "FSNamesystemState").await?["FilesTotal"].as_u64())
    }

    /// One of a daemon's JMX beans. Null if it has none such.
    pub async fn bean(&self, server: &Url, service: &str, name: &str) -> Result<serde_json::Value> {
        let url = at(server, "jmx", &format!("qry=Hadoop:service={service},name={name}"));
        let page = self.page(&url, name).await?.unwrap_or_default();
        Ok(serde_json::from_str::<serde_json::Value>(&page).unwrap_or_default()["beans"][0].clone())
    }
}

pub(crate) fn at(server: &Url, path: &str, query: &str) -> Url {
    let mut url = server.clone();
    url.set_path(path);
    url.set_query(Some(query).filter(|query| !query.is_empty()));
    url
}

impl Download {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Nothing at the end.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        let bytes = self.response.chunk().await.map_err(|cause| {
            let (cause, of) = (http::root_cause(&cause), self.length.map(|it| format!(" of {it}")).unwrap_or_default());
            let text = format!("the download was cut off after {}{of} bytes ({cause})", self.received);
            ErrorKind::Changed.saying(text + "; check the network and that server's log").about(&self.about)
        })?;
        self.received += bytes.as_ref().map_or(0, Bytes::len) as u64;
        Ok(bytes)
    }

    pub(crate) async fn end(mut self) {
        if self.length.is_some_and(|length| length.saturating_sub(self.received) <= LONGEST_REST) {
            while let Ok(Some(_)) = self.next().await {}
        }
    }

    async fn text(mut self) -> Result<String> {
        let mut page = Vec::new();
        while let Some(bytes) = self.next().await?.filter(|_| page.len() < LONGEST_PAGE) {
            page.extend(bytes);
        }
        Ok(String::from_utf8_lossy(&page).into())
    }

    async fn unless_refused(self) -> Result<Download> {
        let status = self.response.status();
        if status == StatusCode::OK {
            return Ok(self);
        }
        let phrase = self.response.extensions().get::<ReasonPhrase>().map(|it| String::from_utf8_lossy(it.as_bytes()));
        let reason = phrase.as_deref().map_or(status.canonical_reason().unwrap_or_default().into(), without_trace);
        let about = self.about.clone();
        let (is_of_a_journal, page) =
            (self.response.url().path() == "/getJournal", self.text().await.unwrap_or_default());
        Err(refusal(status, &reason, &page, is_of_a_journal).about(about))
    }
}

fn without_trace(phrase: &str) -> String {
    let first = phrase.split("\tat ").next().and_then(|it| it.split(" at org.").next()).unwrap_or_default();
    first.trim_end_matches([' ', '?']).replace(char::is_control, " ").chars().take(LONGEST_REASON).collect()
}

fn refusal(status: StatusCode, reason: &str, page: &str, is_of_a_journal: bool) -> Error {
    let says = |words| reason.contains(words) || page.contains(words);
    let (kind, advice) = match status.as_u16() {
        404 if says("IPC port") => {
            (ErrorKind::Invalid, "that is its RPC port, so name its web port, which is often 9870 or 50070")
        }
        _ if says("not yet complete") => (ErrorKind::Unreachable, "wait until it has started"),
        401 => {
            (ErrorKind::Unreachable, "it demands Kerberos, so point HADOOP_CONF_DIR at this cluster's configuration")
        }
        403 if says("namespaceId") => {
            (ErrorKind::Invalid, "the journal is of another file system, so check dfs.namenode.shared.edits.dir")
        }
        403 => (
            ErrorKind::Denied,
            "log in with a NameNode's principal, or for a NameNode as one of dfs.cluster.administrators",
        ),
        404 if !is_of_a_journal => (ErrorKind::Invalid, "check that this is a NameNode's web port"),
        404 | 410 => (ErrorKind::Changed, "see that server's log, and run again"),
        _ => (ErrorKind::Other, "see that server's log"),
    };
    kind.saying(format_args!("the answer was {} ({reason}); {advice}", status.as_u16()))
}
