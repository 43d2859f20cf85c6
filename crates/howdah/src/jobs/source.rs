//! What a job backs up.

use std::fmt;

use backup::{namenode, stored, tables};
use schemars::JsonSchema;
use serde::Deserialize;
use store::{Path, Place, Result};

use super::Named;
use crate::side::Side;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "write a URL in quotes, or a list of them in brackets")]
pub enum Source {
    One(String),
    /// Even one directory is at its full path in a point, so the list can grow.
    Several(Vec<String>),
}

impl Source {
    pub fn urls(&self) -> &[String] {
        match self {
            Source::One(url) => std::slice::from_ref(url),
            Source::Several(urls) => urls,
        }
    }

    pub fn namenode(&self) -> Option<&str> {
        if let Source::One(url) = self { Some(url.as_str()).filter(|url| namenode::is_a_url(url)) } else { None }
    }

    pub fn tables(&self) -> Option<&str> {
        if let Source::One(url) = self { Some(url.as_str()).filter(|url| tables::is_a_url(url)) } else { None }
    }

    pub fn urls_mut(&mut self) -> &mut [String] {
        match self {
            Source::One(url) => std::slice::from_mut(url),
            Source::Several(urls) => urls,
        }
    }

    pub fn resolve(&self, named: &Named, side: &Side) -> Result<Place> {
        match self {
            Source::One(url) => named.resolve(url, side),
            Source::Several(urls) => {
                backup::together(urls.iter().map(|it| named.resolve(it, side)).collect::<Result<_>>()?)
            }
        }
    }

    /// What a repository knows it as by default. Its cluster may be gone, and its configuration too.
    pub fn name(&self, named: &Named, side: &Side) -> String {
        self.name_by(named, side, |url| named.resolve(url, side))
    }

    pub fn name_by(&self, named: &Named, side: &Side, mut resolve: impl FnMut(&str) -> Result<Place>) -> String {
        match self {
            Source::One(url) if namenode::is_a_url(url) => namenode::source_name(url, &named.side_for(url, side)),
            Source::One(url) if tables::is_a_url(url) => tables::locate(url).map_or(url.clone(), |it| it.to_string()),
            Source::One(url) => resolve(url).map_or(url.clone(), |place| stored::source_name(&place)),
            Source::Several(urls) => {
                let url = urls.first().map_or("", String::as_str);
                let as_typed = || String::from_iter(url.split_inclusive('/').take(3));
                let top = resolve(url).map_or_else(|_| as_typed(), |it| it.at(Path::default()).to_string());
                stored::name_of_several(&named.name, &top)
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.urls().join(", "))
    }
}

impl Named {
    /// What a repository knows the job's source as.
    pub fn source_name(&self, side: &Side) -> Option<String> {
        self.job.source_name.clone().or_else(|| Some(self.job.source.as_ref()?.name(self, side)))
    }
}
