//! The options that every Hadoop tool takes before its own, and the configuration that they make.

use std::fmt;
use std::path::{Path, PathBuf};

use hadoop::Config;

use crate::arguments::{is_flag, split_flag};
use crate::exit::{Code, Result};

/// The last four are about Java's jobs.
const OPTIONS: [&str; 8] = ["D", "conf", "fs", "tokenCacheFile", "jt", "libjars", "files", "archives"];

#[derive(Default)]
pub(crate) struct Generic {
    files: Vec<PathBuf>,
    /// Any may be a secret.
    properties: Vec<(String, String)>,
    pub token_files: Vec<PathBuf>,
}

pub(crate) fn is_option(word: &str) -> bool {
    word.starts_with("-D") || is_flag(word) && OPTIONS.contains(&split_flag(word).0)
}

/// Without its value.
pub(crate) fn shown(word: &str) -> &str {
    word.split('=').next().unwrap_or(word)
}

impl Generic {
    /// Returns the words that follow too.
    pub fn parse(mut words: &[String]) -> Result<(Generic, &[String])> {
        let mut generic = Generic::default();
        while let Some(word) = words.first().filter(|word| is_option(word)) {
            words = &words[1..];
            let (name, attached) = match word.strip_prefix("-D") {
                Some(property) => ("D", Some(property).filter(|it| !it.is_empty())),
                None => split_flag(word),
            };
            let value = attached.or_else(|| words.split_off_first().map(String::as_str));
            let value = value.ok_or_else(|| Code::Invalid.because(format_args!("-{name} lacks a value")))?;
            match (name, value.split_once('=')) {
                ("D", Some((key, value))) => generic.properties.push((key.into(), value.into())),
                ("D", None) => tracing::warn!("a -D without an equals sign sets nothing"),
                ("conf", _) => generic.files.push(local(value)),
                ("fs", _) => generic.properties.insert(0, ("fs.defaultFS".into(), value.into())),
                ("tokenCacheFile", _) => generic.token_files.push(local(value)),
                _ => {}
            }
        }
        Ok((generic, words))
    }

    /// `ssl` names a file with TLS settings, here or in the configuration directory.
    pub fn config(&self, ssl: Option<&str>) -> Result<Config> {
        let mut config = Config::from_env()?;
        let ssl = ssl.map(local).map(|file| config.beside(&file).filter(|_| !file.exists()).unwrap_or(file));
        if let Some(site) = config.beside(Path::new("distcp-site.xml")) {
            config.add_file(&site)?;
        }
        let named =
            self.files.iter().map(|file| ("-conf", file)).chain(ssl.iter().map(|file| ("-mapredSslConf", file)));
        for (option, file) in named {
            if !file.exists() {
                return Err(Code::Invalid.because(format_args!(
                    "refused: {} does not exist, and DistCp would have copied without its settings; correct the path, \
                     or leave {option} out",
                    file.display()
                )));
            }
            config.add_file(file)?;
        }
        self.properties.iter().for_each(|(key, value)| config.set(key, value));
        Ok(config)
    }
}

fn local(path: &str) -> PathBuf {
    path.strip_prefix("file:").unwrap_or(path).into()
}

impl fmt::Debug for Generic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generic").field("files", &self.files).finish_non_exhaustive()
    }
}
