//! Where a relay may forward to.

use std::net::IpAddr;

use ipnet::IpNet;

pub struct Networks(pub Vec<IpNet>);

pub fn parse(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    let network: IpNet =
        network.map_err(|_| "write a network such as 10.1.0.0/16, or an IP address, and no host name")?;
    let is_mapped = network.addr().to_canonical() != network.addr();
    if is_mapped { Err("write an IPv4 network in IPv4's own form") } else { Ok(network) }
}

impl Networks {
    /// The address to dial for `ip`, if that is allowed.
    pub fn admit(&self, ip: IpAddr) -> Option<IpAddr> {
        let ip = ip.to_canonical();
        // A wide network does not open this host's private ports, or a cloud's metadata service.
        let covers = |network: &IpNet| {
            network.contains(&ip) && (!is_local(ip) || is_local(network.network()) && is_local(network.broadcast()))
        };
        // Linux takes the unspecified address for loopback.
        (!ip.is_unspecified() && self.0.iter().any(covers)).then_some(ip)
    }
}

fn is_local(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_loopback() || ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_loopback() || ip.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_given_networks_are_admitted_however_an_address_is_spelt() {
        for (network, ip, dialed) in [
            ("10.1.0.0/16", "10.1.2.3", Some("10.1.2.3")),
            ("10.1.0.0/16", "10.2.0.0", None),
            ("10.1.0.0/16", "::ffff:10.1.2.3", Some("10.1.2.3")),
            (" 10.1.2.3", "10.1.2.4", None),
            ("fd00::/8", "fd00::1", Some("fd00::1")),
            ("::/0", "::ffff:10.1.2.3", None),
            ("::/0", "::1", None),
            ("::/0", "::", None),
            ("0.0.0.0/0", "10.1.2.3", Some("10.1.2.3")),
            ("0.0.0.0/0", "0.0.0.0", None),
            ("0.0.0.0/0", "::ffff:127.0.0.1", None),
            ("0.0.0.0/0", "169.254.1.1", None),
            ("127.0.0.1/0", "127.0.0.1", None),
            ("127.0.0.0/8", "127.0.0.2", Some("127.0.0.2")),
            ("::1", "::1", Some("::1")),
        ] {
            let admitted = Networks(vec![parse(network).unwrap()]).admit(ip.parse().unwrap());
            assert_eq!(admitted.map(|ip| ip.to_string()).as_deref(), dialed, "{ip} in {network}");
        }
        for text in ["", "namenode", "10.1.0.0/33", "10.1.2.3:8020", "::ffff:10.0.0.0/104"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
