//! The user name that a cluster gives a principal, by the rules in `hadoop.security.auth_to_local`.

use std::sync::LazyLock;

use regex::Regex;

use crate::{Config, ConfigError};

/// `RULE:[components:format](filter)s/from/to/g/L`, of which the last four parts are optional.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let format = r"RULE:\[(?<count>\d+):(?<format>[^\]]*)\]";
    let rest = r"(\((?<filter>[^)]*)\))?(s/(?<from>[^/]*)/(?<to>[^/]*)/(?<all>g)?)?/?(?<lower>L)?";
    Regex::new(&format!("{format}{rest}")).expect("the pattern is valid")
});

/// For a client, to find its home directory and trash. It guesses where no rule fits.
pub(crate) fn short_name(principal: &str, config: &Config) -> Result<String, ConfigError> {
    let Some((name, realm)) = principal.split_once('@') else { return Ok(principal.to_owned()) };
    let parts: Vec<_> = [realm].into_iter().chain(name.split('/')).collect();
    let rules = config.get("hadoop.security.auth_to_local")?.unwrap_or_default();
    Ok(RULE.captures_iter(&rules).find_map(|rule| apply(&rule, &parts)).unwrap_or_else(|| parts[1].to_owned()))
}

/// For a server, which grants by it. `DEFAULT` covers `own_realm` alone, and where no rule fits there is no name.
pub(crate) fn granted_name(principal: &str, rules: &str, own_realm: &str) -> Option<String> {
    let (name, realm) = principal.split_once('@')?;
    let parts: Vec<_> = [realm].into_iter().chain(name.split('/')).collect();
    let default = Regex::new(r"(^|\s)DEFAULT(\s|$)").expect("the pattern is valid").find(rules);
    let default = default.filter(|_| realm == own_realm);
    let earlier = &rules[..default.map_or(rules.len(), |it| it.start())];
    let by_rule = RULE.captures_iter(earlier).find_map(|rule| apply(&rule, &parts));
    by_rule.or_else(|| default.map(|_| parts[1].to_owned())).filter(|name| !name.contains(['/', '@']))
}

/// `parts` is the realm, then the components. A rule in a dialect that only Java knows does not apply.
fn apply(rule: &regex::Captures, parts: &[&str]) -> Option<String> {
    if rule["count"].parse() != Ok(parts.len() - 1) {
        return None;
    }
    let fill = |text: String, (index, part)| text.replace(&format!("${index}"), part);
    let mut name = parts.iter().copied().enumerate().fold(rule["format"].to_owned(), fill);
    if let Some(filter) = rule.name("filter") {
        Regex::new(&format!("^(?:{})$", filter.as_str())).ok()?.find(&name)?;
    }
    if let Some(from) = rule.name("from") {
        let limit = if rule.name("all").is_some() { 0 } else { 1 };
        name = Regex::new(from.as_str()).ok()?.replacen(&name, limit, &rule["to"]).into_owned();
    }
    Some(if rule.name("lower").is_some() { name.to_lowercase() } else { name })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_gives_no_name_to_another_realms_principal_unless_a_rule_does() {
        let rules = "RULE:[2:$1@$0](jn@R)s/.*/hdfs/ DEFAULT RULE:[1:$1@$0](.*@AD)s/@.*//";
        let names = ["jn/a@R", "hdfs/a@R", "hdfs/a@AD", "ann@AD"].map(|it| granted_name(it, rules, "R"));
        assert_eq!(names.each_ref().map(Option::as_deref), [Some("hdfs"), Some("hdfs"), None, Some("ann")]);
    }

    #[test]
    fn the_first_rule_that_fits_gives_the_name() {
        let mut config = Config::default();
        config.set(
            "hadoop.security.auth_to_local",
            r"RULE:[1:$1@$0](hdfs-prod@R)s/.*/hdfs/
              RULE:[2:$1@$0]([nd]n@R)s/.*/hdfs/ RULE:[1:$1@$0](.*@AD\.COM)s/@.*///L
              DEFAULT",
        );
        for (principal, user) in [
            ("hdfs-prod@R", "hdfs"),
            ("nn/host@R", "hdfs"),
            ("Ann@AD.COM", "ann"),
            ("nn@R", "nn"),
            ("ann/host@R", "ann"),
            ("ann", "ann"),
        ] {
            assert_eq!(short_name(principal, &config).unwrap(), user);
        }
    }
}
