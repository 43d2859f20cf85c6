//! A server's host and port, as configuration files and URLs write them.

use std::fmt;
use std::net::Ipv6Addr;

use crate::ConfigError;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `host`, `host:port`, `[v6]`, `[v6]:port` or a bare IPv6 address.
    pub fn parse(text: &str, default_port: u16) -> Result<Address, ConfigError> {
        let invalid = |problem| ConfigError::Address { text: text.to_owned(), problem };
        let (host, port) = split(text.trim()).ok_or_else(|| invalid("the host is not a name or an IP address"))?;
        let port = match port {
            None => default_port,
            Some(digits) => (digits.parse().ok())
                .filter(|&port| port != 0 && !digits.starts_with('+'))
                .ok_or_else(|| invalid("the port is not a number from 1 to 65535"))?,
        };
        Ok(Address { host: host.to_owned(), port })
    }
}

fn split(text: &str) -> Option<(&str, Option<&str>)> {
    if is_ipv6(text) {
        return Some((text, None));
    }
    if let Some(bracketed) = text.strip_prefix('[') {
        let (host, rest) = bracketed.split_once(']')?;
        let port = if rest.is_empty() { None } else { Some(rest.strip_prefix(':')?) };
        return is_ipv6(host).then_some((host, port));
    }
    let (host, port) = text.split_once(':').map_or((text, None), |(host, port)| (host, Some(port)));
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    is_name.then_some((host, port))
}

fn is_ipv6(text: &str) -> bool {
    let without_zone = text.split_once('%').map_or(text, |(ip, _)| ip);
    without_zone.parse::<Ipv6Addr>().is_ok()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_is_read_and_printed() {
        for (text, printed) in [
            ("nn", "nn:8020"),
            (" nn-1.example.com:9000 ", "nn-1.example.com:9000"),
            ("10.0.0.1:1", "10.0.0.1:1"),
            ("::1", "[::1]:8020"),
            ("[::1]", "[::1]:8020"),
            ("[fe80::1%eth0]:65535", "[fe80::1%eth0]:65535"),
        ] {
            assert_eq!(Address::parse(text, 8020).unwrap().to_string(), printed);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ":1", "nn:", "nn:0", "nn:+1", "nn:65536", "a b", "[nn]:1", "[::1", "[::1]1", "hdfs://nn"] {
            assert!(Address::parse(text, 8020).is_err(), "{text}");
        }
    }
}
