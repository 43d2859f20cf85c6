//! `viewfs://` URLs. A mount table in the client's configuration joins directories of several clusters into one tree.

mod span;
mod table;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hadoop::{Config, Identity};
use percent_encoding::percent_decode;

use self::span::Span;
use self::table::{Link, Table};
use crate::url::Url;
use crate::{Error, ErrorKind, Path, Place, Result};

/// A tree inside one mount is just the place that it is mounted from. Any other is a store of its own, for reading.
pub(crate) fn resolve(authority: &str, path: Path, config: &Config, identity: &Identity) -> Result<Place> {
    let Table { name, links } = Table::load(authority, config)?;
    let url = |path: &Path| format!("viewfs://{name}/{path}");
    let mut linker = Linker { config, identity, tops: HashMap::new() };
    let mut follow = |(point, link): (&Path, &Link)| linker.follow(link).map_err(|error| error.at(url(point)));
    let around = links.iter().filter_map(|link| Some((link, path.below(link.0)?)));
    let around = around.min_by_key(|(_, rest)| rest.as_bytes().len());
    let below: Vec<_> = links.iter().filter(|(point, _)| point.below(&path).is_some_and(|it| !it.is_top())).collect();
    if below.is_empty() {
        let unmounted = "no link of the mount table leads to it; check the path, or add a link or a linkFallback";
        let (link, rest) = around.ok_or_else(|| Error::new(ErrorKind::Invalid, unmounted).at(url(&path)))?;
        return Ok(follow(link)?.join(&rest));
    }
    let mounts = below.into_iter().chain(around.map(|(link, _)| link)).map(|link| (link.0.clone(), follow(link)));
    Ok(Place { store: Arc::new(Span::new(url(&Path::default()), identity.user(), mounts.collect())), path })
}

/// Gives the links to one cluster one client.
struct Linker<'a> {
    config: &'a Config,
    identity: &'a Identity,
    tops: HashMap<String, Place>,
}

impl Linker<'_> {
    fn follow(&mut self, link: &Link) -> Result<Place> {
        let invalid = |cause: String| Error::new(ErrorKind::Invalid, cause);
        let unsupported = |what: &str| {
            invalid(format!(
                "it is mounted {what}, which is not supported; name its data by another URL, or exclude it"
            ))
        };
        let target = match link {
            Link::To(target) if target.starts_with('/') => format!("hdfs://{target}"),
            Link::To(target) => target.clone(),
            Link::Unsupported(kind) => return Err(unsupported(&format!("with {kind}"))),
        };
        let malformed = || invalid(format!("it is mounted from {target:?}, which is no valid URL; correct the link"));
        let Url { scheme, authority, path } = Url::split(target.as_bytes()).ok_or_else(malformed)?;
        // Unlike what a user types, a link is a URI.
        let path = Path::parse(&percent_decode(path).collect::<Vec<_>>()).ok_or_else(malformed)?;
        let resolve =
            |url: &[u8]| crate::resolve(OsStr::from_bytes(url), &(self.config.clone(), self.identity.clone()));
        let top = format!("{scheme}://{authority}/");
        match (scheme.as_str(), self.tops.get(&top)) {
            ("file", _) => resolve(&[top.as_bytes(), path.as_bytes()].concat()),
            ("hdfs", Some(known)) => Ok(known.at(path)),
            ("hdfs", None) => {
                let place = resolve(top.as_bytes())?;
                Ok(self.tops.entry(top).or_insert(place).at(path))
            }
            _ => Err(unsupported(&format!("from a {scheme}:// URL"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str, properties: &[(&str, &str)]) -> String {
        let mut config = Config::default();
        for (key, value) in properties {
            config.set(key.replace('*', "fs.viewfs.mounttable"), *value);
        }
        let place = crate::resolve(OsStr::new(url), &(config, Identity::simple("me")));
        place.map_or_else(|error| error.to_string(), |place| place.to_string())
    }

    #[test]
    fn a_path_follows_the_longest_link_above_it() {
        let table = [
            ("*.t.link./data", "hdfs://a/x%20y"),
            ("*.t.link./data/hot.1/", "hdfs://b"),
            ("*.t.linkFallback", "hdfs://c/rest"),
            ("*.t.homedir", "/home"),
        ];
        assert_eq!(shown("viewfs://t/data/cold/f", &table), "hdfs://a/x y/cold/f");
        assert_eq!(shown("viewfs://t/data/hot.1/f", &table), "hdfs://b/f");
        assert_eq!(shown("viewfs://t/database", &table), "hdfs://c/rest/database");
        assert_eq!(shown("viewfs://t/data", &table), "viewfs://t/data");
        assert!(shown("viewfs://t/database", &table[..2]).contains("no link"));
    }

    #[test]
    fn a_url_without_a_table_takes_that_of_the_default_file_system_or_else_the_default_one() {
        let tables = [("*.default.linkMergeSlash", "hdfs://a/d"), ("*.t.linkMergeSlash", "hdfs://a/t")];
        let with = |url, more| shown(url, &[&tables[..], &[more]].concat());
        assert_eq!(with("viewfs:///f", ("fs.defaultFS", "hdfs://t")), "hdfs://a/d/f");
        assert_eq!(with("viewfs:/f", ("fs.defaultFS", "viewfs://t")), "hdfs://a/t/f");
        assert_eq!(with("viewfs:///", ("*.default.name.key", "t")), "hdfs://a/t");
        assert_eq!(with("viewfs://t:1/f", ("fs.viewfs.ignore.port.in.mount.table.name", "true")), "hdfs://a/t/f");
    }

    #[test]
    fn what_cannot_be_followed_is_named() {
        for (key, value, words) in [
            ("*.t.linkNfly.minReplication=2./d", "hdfs://a/,hdfs://b/", "with linkNfly"),
            ("*.t.linkMerge./d", "hdfs://a/,hdfs://b/", "with linkMerge"),
            ("*.t.linkRegex.^/(?<x>\\w+)", "hdfs://a/$x", "linkRegex"),
            ("*.t.link./d", "viewfs://t/d", "viewfs:// URL"),
            ("*.t.link./d", "nowhere", "no valid URL"),
            ("*.t.link.d", "hdfs://a/", "t.link.d"),
            ("*.t.lnk./d", "hdfs://a/", "t.lnk./d"),
            ("*.t.linkMergeSlash", "hdfs://a/", "linkMergeSlash"),
        ] {
            let said = shown("viewfs://t/d/f", &[(key, value), ("*.t.linkFallback", "hdfs://c/")]);
            assert!(said.contains(words), "{key}: {said}");
        }
        assert!(shown("viewfs://t/d", &[]).contains("fs.viewfs.mounttable.t."));
    }
}
