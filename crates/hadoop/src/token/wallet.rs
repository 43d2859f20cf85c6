//! The delegation tokens of one identity, and which of them is meant for a server.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Token;
use crate::{Address, Config, ConfigError, Dialer, small_file};

/// A NameNode gives the same token under these names, and takes any of them.
const HDFS_KINDS: [&str; 4] = ["HDFS_DELEGATION_TOKEN", "WEBHDFS delegation", "SWEBHDFS delegation", "HFTP delegation"];
const NAMESERVICE_PREFIX: &str = "ha-hdfs:";

/// Its files are read again once they change, so a run can outlast the tokens that it began with.
#[derive(Debug, Default)]
pub(crate) struct Wallet {
    files: Vec<PathBuf>,
    config: Config,
    contents: Mutex<(Edition, Arc<[Entry]>)>,
}

/// The inode and the time of each file.
pub type Edition = Vec<Option<(u64, i64, i64)>>;

#[derive(Debug)]
struct Entry {
    token: Token,
    /// What the token's service stands for: each a `host:port` or a URI.
    servers: Vec<String>,
}

impl Wallet {
    pub(crate) fn load(files: &[PathBuf], config: &Config) -> Result<Wallet, ConfigError> {
        let wallet = Wallet { files: files.into(), config: config.clone(), contents: Mutex::default() };
        Ok(Wallet { contents: Mutex::new((wallet.edition(), wallet.read()?)), ..wallet })
    }

    pub(crate) fn edition(&self) -> Edition {
        self.files
            .iter()
            .map(|file| fs::metadata(file).ok().map(|it| (it.ino(), it.mtime(), it.mtime_nsec())))
            .collect()
    }

    fn read(&self) -> Result<Arc<[Entry]>, ConfigError> {
        let mut entries = Vec::new();
        for file in &self.files {
            let tokens = small_file::read(file).and_then(|bytes| Token::read_all(&bytes));
            for token in tokens.map_err(|cause| ConfigError::TokenFile { file: file.clone(), cause })? {
                let servers = match token.service.strip_prefix(NAMESERVICE_PREFIX) {
                    Some(name) => self.config.namenodes(Some(name))?.iter().map(Address::to_string).collect(),
                    None => token.service.split(',').map(str::to_owned).collect(),
                };
                entries.push(Entry { token, servers });
            }
        }
        Ok(entries.into())
    }

    /// A file that cannot be read may be half written, so the tokens that it had stay.
    fn entries(&self) -> Arc<[Entry]> {
        let (edition, mut contents) = (self.edition(), self.contents.lock());
        if edition != contents.0
            && let Ok(entries) = self.read()
        {
            *contents = (edition, entries);
        }
        contents.1.clone()
    }

    pub(crate) fn all(&self) -> Vec<Token> {
        self.entries().iter().map(|entry| entry.token.clone()).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    /// The principal or user whom HDFS will see.
    pub(crate) fn owner(&self) -> Option<String> {
        let tokens = self.all();
        tokens.iter().filter(|token| HDFS_KINDS.contains(&token.kind.as_str())).find_map(Token::owner).map(Into::into)
    }

    pub(crate) fn for_service(&self, service: &str) -> Option<Token> {
        let is_meant = |entry: &&Entry| entry.servers.iter().any(|server| server.eq_ignore_ascii_case(service));
        self.entries().iter().find(is_meant).map(|entry| entry.token.clone())
    }

    /// Hadoop names a token's server by IP address unless told otherwise, so both spellings are looked for.
    pub(crate) async fn for_address(&self, address: &Address, dialer: &Dialer) -> Option<Token> {
        let by_name = self.for_service(&address.to_string());
        if by_name.is_some() || self.is_empty() {
            return by_name;
        }
        let resolved = dialer.resolve(&address.host, address.port).await.ok()?;
        resolved.iter().find_map(|socket| self.for_service(&socket.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use hadoop_native::security::user::{self, Credentials, SerializedFormat};

    use super::*;

    #[tokio::test]
    async fn a_token_is_found_by_nameservice_name_or_ip_in_either_format() {
        let mut config = Config::default();
        config.set("dfs.namenode.rpc-address.prod.a", "127.0.0.2");
        config.set("dfs.namenode.rpc-address.prod.b", "127.0.0.3:9000");
        config.set("dfs.namenode.rpc-address.production.a", "127.0.0.4:9000");
        let dialer = Dialer::new(&config).unwrap();
        let token = |service| user::Token::new(b"\0\x03ann".to_vec(), b"secret".to_vec(), HDFS_KINDS[0], service);
        let credentials = Credentials::from(vec![token("ha-hdfs:prod"), token("127.0.0.1:1"), token("localhost:2")]);

        for format in [SerializedFormat::Writable, SerializedFormat::Protobuf] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, credentials.to_bytes(format)).unwrap();
            let wallet = Wallet::load(&[file.path().to_owned()], &config).unwrap();
            assert_eq!(wallet.owner().as_deref(), Some("ann"));
            for (server, service) in [
                ("127.0.0.2:8020", Some("ha-hdfs:prod")),
                ("127.0.0.3:9000", Some("ha-hdfs:prod")),
                ("localhost:1", Some("127.0.0.1:1")),
                ("localhost:2", Some("localhost:2")),
                ("127.0.0.4:9000", None),
                ("localhost:3", None),
            ] {
                let found = wallet.for_address(&Address::parse(server, 0).unwrap(), &dialer).await;
                assert_eq!(found.as_ref().map(|token| token.service.as_str()), service, "{server}");
            }
        }
    }
}
