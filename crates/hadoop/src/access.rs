//! Whom a server lets in: Hadoop's lists of users, groups and hosts, and the rules of `hadoop-policy.xml`.

use std::ffi::CString;
use std::net::IpAddr;
use std::path::PathBuf;

use ipnet::IpNet;
use nix::unistd::{Group, User, getgrouplist};

use crate::identity::demands_kerberos;
use crate::kerberos::granted_name;
use crate::{Config, ConfigError, Identity, KerberosOptions, LoginOptions, principal_on};

const DEFAULT_ACL: &str = "security.service.authorization.default.acl";

/// Who a daemon is, and how it names others.
#[derive(Clone)]
pub struct Account {
    /// For its own calls.
    pub identity: Identity,
    /// Its principal and keytab, on a secure cluster.
    pub(crate) keys: Option<(String, PathBuf)>,
    rules: String,
    keeps_unmapped_names: bool,
}

/// A value such as `alice,bob staff,wheel`.
pub struct Acl {
    users: Vec<String>,
    groups: Vec<String>,
    /// `user=group,group;user=`
    fixed_groups: String,
}

/// What `hadoop.security.authorization` demands of one protocol's callers.
pub(crate) struct Policy {
    users: Acl,
    blocked_users: Acl,
    hosts: Vec<String>,
    blocked_hosts: Vec<String>,
}

impl Account {
    /// `role` is such as `dfs.journalnode`, and `host` stands for `_HOST`. On a secure cluster this blocks on the KDC.
    pub fn log_in(role: &str, host: &str, config: &Config) -> Result<Account, ConfigError> {
        let required = |key: String| {
            let advice = "a daemon of a secure cluster needs it".into();
            config.get(&key)?.ok_or(ConfigError::Missing { key, advice })
        };
        let (mut options, mut keys) =
            (LoginOptions { user: LoginOptions::from_env().user, ..Default::default() }, None);
        if demands_kerberos(config)? {
            let principal = principal_on(&required(format!("{role}.kerberos.principal"))?, host);
            let keytab = Some(required(format!("{role}.keytab.file"))?.into());
            options.kerberos = KerberosOptions { principal: Some(principal), keytab, ticket_cache: None };
        }
        let keytab = options.kerberos.keytab.clone();
        let identity = Identity::new(config, options)?;
        if let Some((login, keytab)) = identity.kerberos().zip(keytab) {
            // This spelling has the realm, which the configuration may leave out.
            keys = Some((login.principal().map_err(ConfigError::Login)?, keytab));
        }
        let rules = config.get("hadoop.security.auth_to_local")?.unwrap_or_else(|| "DEFAULT".into());
        let mechanism = config.get("hadoop.security.auth_to_local.mechanism")?.unwrap_or_default();
        Ok(Account { identity, keys, rules, keeps_unmapped_names: mechanism.eq_ignore_ascii_case("mit") })
    }

    /// The user that a principal is, if the cluster's rules make it one.
    pub fn user_of(&self, principal: &str) -> Option<String> {
        let (own, _) = self.keys.as_ref()?;
        if principal == own {
            return Some(self.identity.user().to_owned());
        }
        let name = granted_name(principal, &self.rules, own.rsplit('@').next()?);
        name.or_else(|| self.keeps_unmapped_names.then(|| principal.to_owned()))
    }
}

impl Acl {
    /// Nobody, if the key is not set.
    pub fn read(key: &str, config: &Config) -> Result<Acl, ConfigError> {
        Acl::parse(&config.untrimmed(key)?.unwrap_or_default(), config)
    }

    fn parse(text: &str, config: &Config) -> Result<Acl, ConfigError> {
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        let fixed_groups = config.get("hadoop.user.group.static.mapping.overrides")?.unwrap_or_default();
        Ok(Acl { users: items(users), groups: items(groups), fixed_groups })
    }

    /// This may block on the system's list of groups.
    pub fn includes(&self, user: &str) -> bool {
        self.users == ["*"]
            || self.groups == ["*"]
            || self.users.iter().any(|it| it == user)
            || !self.groups.is_empty()
                && self.groups_of(user).is_some_and(|all| all.iter().any(|it| self.groups.contains(it)))
    }

    fn groups_of(&self, user: &str) -> Option<Vec<String>> {
        let mut fixed = self.fixed_groups.split(';').filter_map(|entry| entry.split_once('='));
        if let Some((_, groups)) = fixed.find(|(name, _)| name.trim() == user) {
            return Some(items(groups));
        }
        let ids = getgrouplist(&CString::new(user).ok()?, User::from_name(user).ok()??.gid).ok()?;
        Some(ids.into_iter().filter_map(|id| Some(Group::from_gid(id).ok()??.name)).collect())
    }
}

impl Policy {
    /// Nothing if authorization is off. `key` is such as `security.zkfc.protocol.acl`.
    pub(crate) fn read(key: &str, config: &Config) -> Result<Option<Policy>, ConfigError> {
        if config.flag("hadoop.security.authorization")? != Some(true) {
            return Ok(None);
        }
        let mut config = config.clone();
        if let Some(file) = config.beside("hadoop-policy.xml".as_ref()) {
            config.add_file(&file)?;
        }
        let value = |kind: &str, default: &str| -> Result<String, ConfigError> {
            let [own, general] =
                [key, DEFAULT_ACL].map(|key| config.untrimmed(&format!("{}{kind}", key.trim_end_matches("acl"))));
            Ok(own?.or(general?).unwrap_or_else(|| default.into()))
        };
        let blocked_users = Acl::parse(&value("acl.blocked", "")?, &config)?;
        let mapping = config.get("hadoop.security.group.mapping")?.unwrap_or_else(|| "Unix".into());
        if !blocked_users.groups.is_empty() && !mapping.contains("Unix") {
            let expected = "users alone: groups come from the system here, not from hadoop.security.group.mapping";
            return Err(ConfigError::Value { setting: format!("{key}.blocked"), expected });
        }
        let (hosts, blocked_hosts) = (items(&value("hosts", "*")?), items(&value("hosts.blocked", "")?));
        Ok(Some(Policy { users: Acl::parse(&value("acl", "*")?, &config)?, blocked_users, hosts, blocked_hosts }))
    }

    pub(crate) fn admits(&self, user: &str, host: IpAddr) -> bool {
        let covers = |entry: &String| match entry.parse::<IpNet>() {
            _ if entry == "*" => true,
            Ok(network) => network.contains(&host),
            Err(_) => dns_lookup::lookup_host(entry).into_iter().flatten().any(|address| address == host),
        };
        self.users.includes(user)
            && !self.blocked_users.includes(user)
            && self.hosts.iter().any(covers)
            && !self.blocked_hosts.iter().any(covers)
    }
}

fn items(list: &str) -> Vec<String> {
    list.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_read_as_java_reads_it() {
        for (key, value, admitted) in [
            ("unrelated", "", [true, true]),
            ("security.p.acl", " ", [false, false]),
            ("security.p.acl", "ann", [true, false]),
            ("security.p.acl", " ann", [false, true]),
            ("security.p.acl.blocked", "ann", [false, true]),
            (DEFAULT_ACL, "bob,carol", [false, true]),
            ("security.p.hosts", "10.1.0.0/16, 127.0.0.1", [true, true]),
            ("security.p.hosts", "10.2.0.0/16", [false, false]),
            ("security.p.hosts.blocked", "10.1.2.3", [false, false]),
        ] {
            let mut config = Config::default();
            config.set("hadoop.security.authorization", "true");
            config.set("hadoop.user.group.static.mapping.overrides", "ann=;bob=staff,ann");
            config.set(key, value);
            let policy = Policy::read("security.p.acl", &config).unwrap().unwrap();
            assert_eq!(["ann", "bob"].map(|it| policy.admits(it, [10, 1, 2, 3].into())), admitted, "{key}={value:?}");
        }
    }
}
