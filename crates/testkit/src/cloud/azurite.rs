//! Azurite, Microsoft's own emulator of Azure Blob Storage. It has no hierarchical namespace.

use std::net::{SocketAddr, TcpStream};
use std::process::Child;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::web::{escape_key, hmac, query_string, send, spawn_logged, texts};
use super::{BUCKET, Bucket};
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::{setup, wait_until};

const IS_FOLDER: &str = "hdi_isfolder";

pub struct Azurite {
    address: SocketAddr,
    _process: Child,
    _sandbox: Sandbox,
    _ports: Ports,
}

impl Azurite {
    pub const ACCOUNT: &str = "testkit";
    pub const KEY: &str = "b25seS1mb3ItbG9vcGJhY2s=";

    pub fn start() -> Azurite {
        let (sandbox, mut ports) = (Sandbox::create(), Ports::claim());
        let (address, mut command) = (ports.take(), sandbox.command(setup::NODE.program("node")));
        command.arg(setup::azurite()).args(["--disableTelemetry", "--skipApiVersionCheck", "--silent"]);
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &address.port().to_string()]);
        command.env("AZURITE_ACCOUNTS", format!("{}:{}", Azurite::ACCOUNT, Azurite::KEY));
        let azurite =
            Azurite { address, _process: spawn_logged(&sandbox, &mut command), _sandbox: sandbox, _ports: ports };
        wait_until("Azurite is up", || TcpStream::connect(address).is_ok());
        azurite.request("PUT", "", &[("restype", "container")], &[], b"");
        azurite
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}/{}", self.address, Azurite::ACCOUNT)
    }

    /// For all that can be done to the account's blobs.
    pub fn shared_access_signature() -> String {
        let (rights, kinds, expiry, version) = ("rwdlac", "sco", "2999-01-01T00:00:00Z", "2019-12-12");
        let signed = format!("{}\n{rights}\nb\n{kinds}\n\n{expiry}\n\n\n{version}\n", Azurite::ACCOUNT);
        let signature = sign(&signed);
        query_string(&[
            ("sv", version),
            ("ss", "b"),
            ("srt", kinds),
            ("sp", rights),
            ("se", expiry),
            ("sig", &signature),
        ])
    }

    fn request(&self, method: &str, key: &str, query: &[(&str, &str)], extra: &[(&str, &str)], body: &[u8]) -> Vec<u8> {
        let date = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
        let (mut headers, mut query) =
            ([&[("x-ms-date", &*date), ("x-ms-version", "2021-08-06")], extra].concat(), query.to_vec());
        headers.sort();
        query.sort();
        let lines = |pairs: &[(&str, &str)]| -> String {
            pairs.iter().map(|(name, value)| format!("\n{name}:{value}")).collect()
        };
        let path = format!("/{BUCKET}{}{}", if key.is_empty() { "" } else { "/" }, escape_key(key));
        let (account, length) =
            (Azurite::ACCOUNT, if body.is_empty() { String::new() } else { body.len().to_string() });
        // Of eleven standard headers, only the length is sent.
        let standard = format!("\n\n\n{length}{}", "\n".repeat(8));
        let signed = format!("{method}{standard}{}\n/{account}/{account}{path}{}", lines(&headers), lines(&query));
        let signature = sign(&signed);
        let mut headers: Vec<_> = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        headers.push(("authorization".into(), format!("SharedKey {account}:{signature}")));
        send(method, &format!("{}{path}?{}", self.endpoint(), query_string(&query)), &headers, body).into_bytes()
    }

    /// As a tool does that keeps a blob's metadata. One that sends blocks leaves it with no MD5.
    pub fn rewrite(&self, key: &str, bytes: &[u8], in_blocks: bool) {
        let query = [("restype", "container"), ("comp", "list"), ("prefix", key), ("include", "metadata")];
        let page = self.request("GET", "", &query, &[], b"");
        let value = |name| Some((format!("x-ms-meta-{name}"), texts(&page, name).pop()?));
        let metadata: Vec<_> = ["howdah", "howdah_md5"].into_iter().filter_map(value).collect();
        assert!(!metadata.is_empty(), "{key} has no label");
        let mut headers: Vec<_> = metadata.iter().map(|(name, value)| (&**name, &**value)).collect();
        if in_blocks {
            self.request("PUT", key, &[("comp", "block"), ("blockid", "b25l")], &[], bytes);
            let list = b"<BlockList><Latest>b25l</Latest></BlockList>";
            self.request("PUT", key, &[("comp", "blocklist")], &headers, list);
        } else {
            headers.push(("x-ms-blob-type", "BlockBlob"));
            self.request("PUT", key, &[], &headers, bytes);
        }
    }

    fn list(&self, prefix: &str, include: &str) -> Vec<String> {
        let query = [("restype", "container"), ("comp", "list"), ("prefix", prefix), ("include", include)];
        let page = self.request("GET", "", &query, &[], b"");
        assert!(texts(&page, "NextMarker").is_empty(), "more than a page of blobs begin with {prefix}");
        let xml = String::from_utf8_lossy(&page);
        let are_folders = xml.split("<Blob>").skip(1).map(|blob| blob.contains(IS_FOLDER));
        texts(&page, "Name")
            .into_iter()
            .zip(are_folders)
            .map(|(key, is_folder)| key + if is_folder { "/" } else { "" })
            .collect()
    }
}

fn sign(text: &str) -> String {
    BASE64_STANDARD.encode(hmac(&BASE64_STANDARD.decode(Azurite::KEY).expect("base64"), text))
}

/// As Hadoop's drivers write it, a directory's marker has no slash.
impl Bucket for Azurite {
    fn url(&self) -> String {
        format!("az://{BUCKET}")
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AZURE_STORAGE_ACCOUNT_NAME", Azurite::ACCOUNT.into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", Azurite::KEY.into()),
            ("AZURE_STORAGE_ENDPOINT", self.endpoint()),
        ]
    }

    fn put(&self, key: &str, bytes: &[u8]) {
        let is_folder = format!("x-ms-meta-{IS_FOLDER}");
        let headers = [("x-ms-blob-type", "BlockBlob"), (&is_folder, "true")];
        self.request("PUT", key.trim_end_matches('/'), &[], &headers[..1 + usize::from(key.ends_with('/'))], bytes);
    }

    fn get(&self, key: &str) -> Vec<u8> {
        self.request("GET", key, &[], &[], b"")
    }

    fn delete(&self, key: &str) {
        self.request("DELETE", key.trim_end_matches('/'), &[], &[], b"");
    }

    fn keys(&self, prefix: &str) -> Vec<String> {
        self.list(prefix, "metadata")
    }

    /// Only those to a new name are listed.
    fn uploads(&self, prefix: &str) -> Vec<String> {
        let (all, committed) = (self.list(prefix, "metadata,uncommittedblobs"), self.keys(prefix));
        all.into_iter().filter(|key| !committed.contains(key)).collect()
    }
}
