//! A cluster's `*-site.xml` files.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use crate::sandbox::Sandbox;

/// The first prefix that matches names a property's file; the rest go to `core`.
const FILES: [(&str, &str); 6] = [
    ("hbase.", "hbase"),
    ("dfs.", "hdfs"),
    ("mapreduce.", "mapred"),
    ("yarn.app.", "mapred"),
    ("yarn.", "yarn"),
    ("hadoop.kms.", "kms"),
];

#[derive(Clone, Default)]
pub(crate) struct Site(BTreeMap<String, String>);

impl Site {
    pub fn set(&mut self, key: &str, value: impl Display) {
        self.0.insert(key.into(), value.to_string());
    }

    pub fn extend(&mut self, properties: impl IntoIterator<Item = (String, String)>) {
        self.0.extend(properties);
    }

    /// Empty if it is not set.
    pub fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("", String::as_str)
    }

    /// Replaces a piece of text in every value.
    pub fn replace(&mut self, from: &str, to: &str) {
        self.0.values_mut().for_each(|value| *value = value.replace(from, to));
    }

    /// Into one file.
    pub fn write_whole(&self, sandbox: &Sandbox, file: &str) {
        let property = |(key, value): (&String, &String)| {
            let value = value.replace('&', "&amp;").replace('<', "&lt;");
            format!("  <property><name>{key}</name><value>{value}</value></property>\n")
        };
        let properties: String = self.0.iter().map(property).collect();
        sandbox.write(file, format!("<configuration>\n{properties}</configuration>\n"));
    }

    /// Returns the directory's full path.
    pub fn write(&self, sandbox: &Sandbox, dir: &str) -> PathBuf {
        let mut files = BTreeMap::<&str, Site>::new();
        for (key, value) in &self.0 {
            let file = FILES.iter().find(|(prefix, _)| key.starts_with(prefix)).map_or("core", |(_, file)| file);
            files.entry(file).or_default().set(key, value);
        }
        for (file, site) in files {
            site.write_whole(sandbox, &format!("{dir}/{file}-site.xml"));
        }
        sandbox.mkdir(dir)
    }
}
