//! The delegation tokens of one identity, and which of them is meant for a server.

use std::path::PathBuf;

use bytes::Bytes;
use hadoop_native::security::user::Credentials;

use super::Token;
use crate::{Address, Config, ConfigError, Dialer};

/// A NameNode gives the same token under these names, and takes any of them.
const HDFS_KINDS: [&str; 4] = ["HDFS_DELEGATION_TOKEN", "WEBHDFS delegation", "SWEBHDFS delegation", "HFTP delegation"];
const NAMESERVICE_PREFIX: &str = "ha-hdfs:";

#[derive(Debug, Default)]
pub(crate) struct Wallet {
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    token: Token,
    /// What the token's service stands for: each a `host:port` or a URI.
    servers: Vec<String>,
}

impl Wallet {
    /// Reads token files in either of Hadoop's formats.
    pub(crate) fn load(files: &[PathBuf], config: &Config) -> Result<Wallet, ConfigError> {
        let mut entries = Vec::new();
        for file in files {
            let credentials = Credentials::read_token_file(file)
                .map_err(|cause| ConfigError::TokenFile { file: file.clone(), cause })?;
            for token in credentials.tokens() {
                let servers = match token.service().strip_prefix(NAMESERVICE_PREFIX) {
                    Some(nameservice) => config.namenodes(Some(nameservice))?.iter().map(Address::to_string).collect(),
                    None => token.service().split(',').map(str::to_owned).collect(),
                };
                let token = Token {
                    identifier: Bytes::copy_from_slice(token.identifier()),
                    password: Bytes::copy_from_slice(token.password()),
                    kind: token.kind().to_owned(),
                    service: token.service().to_owned(),
                };
                entries.push(Entry { token, servers });
            }
        }
        Ok(Wallet { entries })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The principal or user whom HDFS will see.
    pub(crate) fn owner(&self) -> Option<&str> {
        let tokens = self.entries.iter().map(|entry| &entry.token);
        tokens.filter(|token| HDFS_KINDS.contains(&token.kind.as_str())).find_map(Token::owner)
    }

    pub(crate) fn for_service(&self, service: &str) -> Option<&Token> {
        let is_meant = |entry: &&Entry| entry.servers.iter().any(|server| server.eq_ignore_ascii_case(service));
        self.entries.iter().find(is_meant).map(|entry| &entry.token)
    }

    /// Hadoop names a token's server by IP address unless told otherwise, so both spellings are looked for.
    pub(crate) async fn for_address(&self, address: &Address, dialer: &Dialer) -> Option<&Token> {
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
    use hadoop_native::security::user::{self, SerializedFormat};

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
            assert_eq!(wallet.owner(), Some("ann"));
            for (server, service) in [
                ("127.0.0.2:8020", Some("ha-hdfs:prod")),
                ("127.0.0.3:9000", Some("ha-hdfs:prod")),
                ("localhost:1", Some("127.0.0.1:1")),
                ("localhost:2", Some("localhost:2")),
                ("127.0.0.4:9000", None),
                ("localhost:3", None),
            ] {
                let found = wallet.for_address(&Address::parse(server, 0).unwrap(), &dialer).await;
                assert_eq!(found.map(|token| token.service.as_str()), service, "{server}");
            }
        }
    }
}
