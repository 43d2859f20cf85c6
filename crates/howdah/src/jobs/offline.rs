//! Resolves the URLs of many jobs with no login, to places that are only compared.

use std::collections::HashMap;

use hadoop::{Config, Identity};
use store::{Credentials, Path, Place, Result};

use super::{Named, Source};
use crate::side::Side;

#[derive(Default)]
pub(super) struct Offline {
    /// By the cluster's name in the file.
    credentials: HashMap<Option<String>, (Config, Identity)>,
    /// A store takes far longer to make than a path.
    tops: HashMap<String, Result<Place>>,
}

/// It is read from the URL alone, since each bucket's client would load the system's certificates.
pub(super) struct InBucket {
    scheme: String,
    pub authority: String,
    pub cloud: &'static str,
    pub path: Path,
}

impl InBucket {
    pub fn parse(url: &str) -> Option<InBucket> {
        let (scheme, rest) = url.split_once("://")?;
        let (scheme, (authority, path)) = (scheme.to_lowercase(), rest.split_once('/').unwrap_or((rest, "")));
        let cloud = match &*scheme {
            "s3" | "s3a" => "s3",
            "gs" => "gs",
            "abfs" | "abfss" | "az" => "az",
            _ => return None,
        };
        Some(InBucket { scheme, authority: authority.into(), cloud, path: Path::parse(path.as_bytes())? })
    }
}

impl Offline {
    /// What a repository knows the job's source as.
    pub fn source_name(&mut self, named: &Named) -> Option<String> {
        Some(match (&named.job.source_name, named.job.source.as_ref()?) {
            (Some(name), _) => name.clone(),
            (None, Source::One(url)) if let Some(InBucket { scheme, authority, path, .. }) = InBucket::parse(url) => {
                format!("{scheme}://{authority}/{path}")
            }
            (None, source) => source.name_by(named, &Side::default(), |url| self.resolve(named, url)),
        })
    }

    pub fn resolve(&mut self, named: &Named, url: &str) -> Result<Place> {
        let (name, side) = named.cluster_of(url).unzip();
        // A job whose configuration is missing must not keep the others from running.
        let load = || (side.unwrap_or(&Side::default()).config().unwrap_or_default(), Identity::simple("howdah"));
        let credentials = &*self.credentials.entry(name.cloned()).or_insert_with(load);
        let Some((top, path)) = top_and_path(url) else { return store::resolve(url.as_ref(), credentials) };
        let top = self.tops.entry(top.into()).or_insert_with(|| store::resolve(top.as_ref(), credentials));
        Ok(top.clone()?.at(path))
    }
}

/// Nothing where the path decides which place it is, through symlinks or mounts.
fn top_and_path(url: &str) -> Option<(&str, Path)> {
    let (scheme, rest) = url.split_once("://")?;
    let has_links = scheme.contains('/') || ["file", "viewfs"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    let path = &rest[rest.find('/').filter(|_| !has_links)?..];
    Some((url.strip_suffix(path)?, Path::parse(path.as_bytes())?))
}
