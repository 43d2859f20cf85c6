//! Tables' names, `hbase://` URLs, and binary keys as text.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use crate::{Error, Result, messages};

const DEFAULT_NAMESPACE: &str = "default";
const FORM: &str = "write hbase://ZOOKEEPER_HOST:PORT/TABLE, or hbase:///TABLE with HBASE_CONF_DIR set";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct TableName {
    pub namespace: String,
    pub qualifier: String,
}

/// `hbase://[QUORUM][/ZNODE]/[NAMESPACE:]TABLE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// ZooKeeper's hosts, with commas between them. If it is empty, the configuration has them.
    pub quorum: String,
    /// Such as `/hbase-unsecure`. If it is empty, the configuration has it.
    pub znode: String,
    pub table: TableName,
}

impl TryFrom<String> for TableName {
    type Error = Error;

    fn try_from(text: String) -> Result<TableName> {
        let (namespace, qualifier) = text.split_once(':').unwrap_or((DEFAULT_NAMESPACE, &text));
        let is_word = |word: &str, also: &str| {
            word.starts_with(|it: char| it.is_alphanumeric() || it == '_')
                && word.chars().all(|it| it.is_alphanumeric() || also.contains(it))
        };
        match is_word(namespace, "_") && is_word(qualifier, "_-.") {
            true => Ok(TableName { namespace: namespace.into(), qualifier: qualifier.into() }),
            false => Err(Error::Invalid(format!("{text:?} is no table's name; {FORM}"))),
        }
    }
}

impl From<TableName> for String {
    fn from(name: TableName) -> String {
        name.to_string()
    }
}

impl TableName {
    pub(crate) fn of_message(name: &messages::TableName) -> TableName {
        TableName { namespace: name.namespace.clone(), qualifier: name.qualifier.clone() }
    }

    pub(crate) fn message(&self) -> messages::TableName {
        messages::TableName { namespace: self.namespace.clone(), qualifier: self.qualifier.clone() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace != DEFAULT_NAMESPACE {
            write!(f, "{}:", self.namespace)?;
        }
        f.write_str(&self.qualifier)
    }
}

impl Location {
    pub fn is_meant_by(url: &str) -> bool {
        url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("hbase:"))
    }

    pub fn parse(url: &str) -> Result<Location> {
        let wrong = || Error::Invalid(format!("it names no HBase table; {FORM}"));
        let rest = url.get(6..).filter(|_| Location::is_meant_by(url)).ok_or_else(wrong)?.trim_end_matches('/');
        let rest = rest.strip_prefix("//").or(rest.starts_with('/').then_some(rest)).ok_or_else(wrong)?;
        let (cluster, table) = rest.rsplit_once('/').ok_or_else(wrong)?;
        let (quorum, znode) = cluster.split_at(cluster.find('/').unwrap_or(cluster.len()));
        let znode = znode.trim_end_matches('/').into();
        Ok(Location { quorum: quorum.into(), znode, table: table.to_owned().try_into()? })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hbase://{}{}/{}", self.quorum, self.znode, self.table)
    }
}

/// As HBase's shell shows keys.
pub fn escape(bytes: &[u8]) -> String {
    let mut text = String::new();
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'\\' => text.push(byte.into()),
            _ => _ = write!(text, "\\x{byte:02X}"),
        }
    }
    text
}

pub fn unescape(text: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::new());
    while let Some(&first) = rest.first() {
        let escaped =
            rest.strip_prefix(b"\\x").and_then(|it| u8::from_str_radix(str::from_utf8(it.get(..2)?).ok()?, 16).ok());
        bytes.push(escaped.unwrap_or(first));
        rest = &rest[if escaped.is_some() { 4 } else { 1 }..];
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_type_them() {
        for (typed, meant) in [
            ("hbase://a,b:2181/t", "hbase://a,b:2181/t"),
            ("HBase://a//default:t/", "hbase://a/t"),
            ("hbase:///ns:t.1", "hbase:///ns:t.1"),
            ("hbase:/t", "hbase:///t"),
            ("hbase://a/hbase-unsecure/t", "hbase://a/hbase-unsecure/t"),
        ] {
            assert_eq!(Location::parse(typed).unwrap().to_string(), meant);
        }
        for typed in ["t", "hbase://a", "hbase://a/", "hbase:t", "hbase://a/..", "hbase://a/x,y", "hdfs://a/t", "hbasé"]
        {
            assert!(Location::parse(typed).is_err(), "{typed}");
        }
    }

    #[test]
    fn any_key_is_the_same_after_being_text() {
        let key = [&Vec::from_iter(0..=255)[..], b"\\x41"].concat();
        assert_eq!(unescape(&escape(&key)), key);
    }
}
