//! Reads a mount table from the configuration.

use std::collections::HashMap;

use hadoop::Config;

use crate::url::Url;
use crate::{Error, ErrorKind, Path, Result};

const PREFIX: &str = "fs.viewfs.mounttable";

pub(super) struct Table {
    pub name: String,
    /// By mount point. A fallback is a link at the top.
    pub links: HashMap<Path, Link>,
}

pub(super) enum Link {
    To(String),
    /// The kind of link. It spoils only the paths under it.
    Unsupported(&'static str),
}

impl Table {
    pub fn load(authority: &str, config: &Config) -> Result<Table> {
        let name = table_name(authority, config)?;
        let prefix = format!("{PREFIX}.{name}.");
        let mut links = HashMap::new();
        for key in config.keys_with_prefix(&prefix) {
            let invalid = |cause: &str| Error::new(ErrorKind::Invalid, format!("{key}: {cause}"));
            let target = || Ok::<_, Error>(Link::To(config.get(key)?.unwrap_or_default().trim().into()));
            let entry = &key[prefix.len()..];
            let (point, link) = match entry.split_once('.').unwrap_or((entry, "")) {
                ("homedir", _) | ("name", "key") => continue,
                ("link", point) => (point, target()?),
                ("linkFallback" | "linkMergeSlash", "") => ("/", target()?),
                ("linkMerge", point) => (point, Link::Unsupported("linkMerge")),
                ("linkNfly", rest) => (rest.split_once('.').map_or("", |it| it.1), Link::Unsupported("linkNfly")),
                // It comes before all other links, and could match any path.
                ("linkRegex", _) => return Err(invalid("a table with linkRegex is not supported; use hdfs:// URLs")),
                _ => return Err(invalid("this is no kind of link; correct the mount table")),
            };
            let point = Path::parse(point.as_bytes()).filter(|_| point.starts_with('/'));
            let point = point.ok_or_else(|| invalid("a mount point is an absolute path; correct the mount table"))?;
            if links.insert(point, link).is_some() {
                return Err(invalid("another link has the same mount point; remove one"));
            }
        }
        let problem = if links.is_empty() {
            format!("no property {prefix}link./PATH is set; check the table's name, or set HADOOP_CONF_DIR")
        } else if links.len() > 1 && config.get(&format!("{prefix}linkMergeSlash"))?.is_some() {
            format!("{prefix}linkMergeSlash allows no other link; make it a linkFallback")
        } else {
            return Ok(Table { name, links });
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}

fn table_name(authority: &str, config: &Config) -> Result<String> {
    let default_fs = config.get("fs.defaultFS")?.unwrap_or_default();
    let default_fs = Url::split(default_fs.as_bytes()).filter(|url| url.scheme == "viewfs");
    let authority = default_fs.filter(|_| authority.is_empty()).map_or(authority.into(), |url| url.authority);
    let ignores_port = config.flag("fs.viewfs.ignore.port.in.mount.table.name")?.unwrap_or(false);
    Ok(match authority.rsplit_once(':') {
        Some((host, _)) if ignores_port => host.into(),
        _ if authority.is_empty() => config.get(&format!("{PREFIX}.default.name.key"))?.unwrap_or("default".into()),
        _ => authority,
    })
}
