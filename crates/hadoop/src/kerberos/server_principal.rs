//! Whether the principal that a server claims is the one it should have.
//!
//! Without this check, whoever holds any key of the realm could pose as the server.

use dns_lookup::{lookup_addr, lookup_host};
use hadoop_native::glob::GlobPattern;
use tokio::task::spawn_blocking;

use super::Target;
use crate::{Config, ConfigError};

const THE_HOST: &str = "_HOST";

/// What the configuration says of a service's principal.
pub(crate) struct ServerPrincipal {
    key: &'static str,
    configured: Option<String>,
    pattern: Option<GlobPattern>,
    realm: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "it says that its Kerberos principal is {claimed}, but {expected}; if the server is right, set {key} or \
     {key}.pattern to allow it"
)]
pub(crate) struct UnexpectedPrincipal {
    claimed: Target,
    expected: String,
    key: &'static str,
}

impl ServerPrincipal {
    pub(crate) fn new(key: &'static str, config: &Config) -> Result<ServerPrincipal, ConfigError> {
        let (configured, pattern_key) = (config.get(key)?, format!("{key}.pattern"));
        let pattern = config.read(&pattern_key, "a glob", |glob| GlobPattern::new(glob).ok())?;
        let realm = [&config.get(&pattern_key)?, &configured].into_iter().find_map(|text| {
            let (_, realm) = text.as_ref()?.rsplit_once('@')?;
            (!realm.contains(['*', '?', '{', '}', '['])).then(|| realm.to_owned())
        });
        Ok(ServerPrincipal { key, configured, pattern, realm })
    }

    /// Checks what the server at `dialed` claims, and adds the realm, which servers do not state.
    pub(crate) async fn check(&self, service: &str, host: &str, dialed: &str) -> Result<Target, UnexpectedPrincipal> {
        // With nothing configured, any service of the host that was dialed will do.
        let expected = self.configured.clone().unwrap_or_else(|| format!("{service}/{THE_HOST}"));
        let name = expected.split_once('@').map_or(&*expected, |(name, _)| name);
        let claimed = Target { service: service.into(), host: host.into(), realm: self.realm.clone() };
        let expected = match (&self.pattern, name.split_once('/')) {
            // These would let the server choose the realm.
            _ if [service, host].iter().any(|part| part.contains(['@', '/', '\\', '\0'])) => "that is malformed".into(),
            // Any realm will do, so `domain_realm` is left to say which, as it must where realms trust each other.
            (Some(pattern), _) if ["", "@"].iter().any(|end| pattern.matches(&format!("{service}/{host}{end}"))) => {
                return Ok(Target { realm: None, ..claimed });
            }
            (Some(pattern), _) if pattern.matches(&claimed.to_string()) => return Ok(claimed),
            (Some(_), _) => "that does not match the configured pattern".to_owned(),
            (None, Some(name)) if name == (service, host) => return Ok(claimed),
            (None, Some(name)) if name == (service, THE_HOST) && is_called(dialed, host).await => return Ok(claimed),
            (None, _) => format!("{} is expected", expected.replace(THE_HOST, dialed)),
        };
        Err(UnexpectedPrincipal { claimed, expected, key: self.key })
    }
}

/// Like Java, this goes by the name that the host's address resolves back to; the name as dialed is as good.
async fn is_called(dialed: &str, name: &str) -> bool {
    let (dialed, name) = (dialed.to_owned(), name.to_owned());
    name.eq_ignore_ascii_case(&dialed)
        || spawn_blocking(move || canonical_names(&dialed).any(|other| other.eq_ignore_ascii_case(&name)))
            .await
            .unwrap_or(false)
}

fn canonical_names(host: &str) -> impl Iterator<Item = String> {
    lookup_host(host).into_iter().flatten().filter_map(|address| lookup_addr(&address).ok())
}

/// For a server that does not say who it is. Nothing unless `principal` is `SERVICE/HOST`, with or without a realm.
pub(crate) async fn target_on(principal: &str, dialed: &str) -> Option<Target> {
    let (name, realm) = principal.split_once('@').map_or((principal, None), |(name, realm)| (name, Some(realm.into())));
    let ((service, host), dialed) = (name.split_once('/')?, dialed.to_ascii_lowercase());
    let host = match (host, dialed.parse()) {
        (THE_HOST, Ok(address)) => spawn_blocking(move || lookup_addr(&address)).await.ok()?.unwrap_or(dialed),
        (THE_HOST, Err(_)) => dialed,
        (named, _) => named.into(),
    };
    Some(Target { service: service.into(), host, realm })
}

/// Expands `_HOST` as a daemon on `host` does. This may block on the resolver.
pub fn principal_on(principal: &str, host: &str) -> String {
    match host.parse::<std::net::IpAddr>() {
        _ if !principal.contains(THE_HOST) => principal.to_owned(),
        Ok(address) if address.is_unspecified() => on_this_host(principal.to_owned()),
        Ok(address) => principal.replace(THE_HOST, &lookup_addr(&address).as_deref().unwrap_or(host).to_lowercase()),
        Err(_) => principal.replace(THE_HOST, &host.to_lowercase()),
    }
}

/// Expands `_HOST` in a client's own principal.
pub(super) fn on_this_host(principal: String) -> String {
    if !principal.contains(THE_HOST) {
        return principal;
    }
    let Ok(host) = dns_lookup::get_hostname() else { return principal };
    let canonical = canonical_names(&host).next();
    principal.replace(THE_HOST, &canonical.as_ref().unwrap_or(&host).to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn accepted(configured: &str, pattern: &str, claimed: &str) -> Option<String> {
        let mut config = Config::default();
        config.set("principal", configured);
        config.set("principal.pattern", pattern);
        let (service, host) = claimed.split_once('/').unwrap();
        let checked = ServerPrincipal::new("principal", &config).unwrap().check(service, host, "127.0.0.1").await;
        checked.ok().map(|target| target.to_string())
    }

    #[tokio::test]
    async fn only_the_configured_principal_is_accepted() {
        for (configured, pattern, claimed, target) in [
            ("nn/a@R", "", "nn/a", Some("nn/a@R")),
            ("nn/a@R", "", "nn/b", None),
            ("nn/a@R", "", "eve/a", None),
            ("nn@R", "", "nn/a", None),
            ("nn/_HOST@R", "", "nn/127.0.0.1", Some("nn/127.0.0.1@R")),
            ("nn/_HOST@R", "", "nn/localhost", Some("nn/localhost@R")),
            ("nn/_HOST@R", "", "nn/elsewhere", None),
            ("", "", "nn/localhost", Some("nn/localhost")),
            ("", "", "nn/elsewhere", None),
            ("nn/a@R", "{nn,hdfs}/*@R", "hdfs/b", Some("hdfs/b@R")),
            ("nn/a@R", "hdfs/*", "nn/a", None),
            ("", "hdfs/*@R", "hdfs/b", Some("hdfs/b@R")),
            ("nn/a@R", "hdfs/*@OTHER", "hdfs/b", Some("hdfs/b@OTHER")),
            ("nn/a@R", "*", "hdfs/b", Some("hdfs/b")),
            ("nn/a@R", "nn/*@*", "nn/b", Some("nn/b")),
            ("nn/a@R", "nn/*@{R,S}", "nn/b", Some("nn/b@R")),
            ("", "*", "hdfs/b", Some("hdfs/b")),
            ("", "*", "hdfs/b@ELSEWHERE", None),
        ] {
            assert_eq!(accepted(configured, pattern, claimed).await.as_deref(), target, "{configured} {claimed}");
        }
    }
}
