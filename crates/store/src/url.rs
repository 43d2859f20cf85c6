//! From what a user types to a store and a path. Paths are literal: nothing in them is decoded or expanded.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use hadoop::{Config, ConfigError, Identity};

use crate::hdfs::HdfsStore;
use crate::{Error, ErrorKind, Path, Place, Result, Store, local, objects, viewfs};

const SCHEMES: [&str; 13] =
    ["hdfs", "viewfs", "webhdfs", "swebhdfs", "httpfs", "hftp", "s3", "s3a", "gs", "abfs", "abfss", "az", "file"];

/// One side's configuration and login, each loaded only for a store that needs it.
pub trait Credentials {
    fn config(&self) -> Result<Config, ConfigError>;

    fn identity(&self, config: &Config) -> Result<Identity, ConfigError>;
}

impl Credentials for (Config, Identity) {
    fn config(&self) -> Result<Config, ConfigError> {
        Ok(self.0.clone())
    }

    fn identity(&self, _: &Config) -> Result<Identity, ConfigError> {
        Ok(self.1.clone())
    }
}

pub fn resolve(url: &OsStr, credentials: &dyn Credentials) -> Result<Place> {
    crate::refuse_secret(&url.to_string_lossy())?;
    let invalid = |cause: &str| Error::new(ErrorKind::Invalid, cause).at(url.display());
    let Some(Url { scheme, authority, path }) = Url::split(url.as_bytes()) else {
        return match url.as_bytes() {
            b"" => Err(Error::new(ErrorKind::Invalid, "a path is empty")),
            text if looks_like_a_url(text) => {
                Err(invalid("write hdfs://HOST:PORT/PATH, or put ./ before a local path"))
            }
            _ => local::resolve(url),
        };
    };
    match scheme.as_str() {
        "file" if authority.is_empty() || authority == "localhost" => local::resolve(OsStr::from_bytes(path)),
        "file" => Err(invalid("a file URL names no host; write file:///PATH, or the path alone")),
        _ => {
            let path = Path::parse(path).ok_or_else(|| invalid("write the path without `..`"))?;
            let place = remote(&scheme, authority, path, credentials).map_err(|error| error.or_at(url.display()))?;
            place.store.check_path(&place.path).map_err(|error| Error { kind: ErrorKind::Invalid, ..error })?;
            Ok(place)
        }
    }
}

fn remote(scheme: &str, authority: String, path: Path, credentials: &dyn Credentials) -> Result<Place> {
    let config = credentials.config()?;
    let identity = || credentials.identity(&config);
    let named_or_default =
        || if authority.is_empty() { default_authority(scheme, &config) } else { Ok(authority.clone()) };
    let store: Arc<dyn Store> = match scheme {
        "viewfs" => return viewfs::resolve(&authority, path, &config, &identity()?),
        "hdfs" => Arc::new(HdfsStore::new(&named_or_default()?, &config, &identity()?)?),
        "s3" | "s3a" | "gs" | "abfs" | "abfss" | "az" => objects::open(scheme, &authority, &config)?,
        "s3n" => return Err(superseded("s3a://BUCKET/PATH")),
        "wasb" | "wasbs" => return Err(superseded("abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")),
        _ if let Some(dialect) = hdfs::web::Dialect::of_scheme(scheme) => {
            crate::web::store(dialect, &named_or_default()?, &config, &identity()?)?
        }
        _ => {
            let cause = format!(
                "this kind of URL is not supported; write a local path, or a URL such as hdfs://HOST:PORT/PATH with one of {}",
                SCHEMES.join(", ")
            );
            return Err(Error::new(ErrorKind::Invalid, cause));
        }
    };
    Ok(Place { store, path })
}

fn superseded(form: &str) -> Error {
    Error::new(ErrorKind::Invalid, format_args!("this older kind of URL is not supported; write {form}"))
}

/// Taking a mistyped URL for a relative path would put the backup in the working directory.
fn looks_like_a_url(text: &[u8]) -> bool {
    let (first, rest) = text.split_at(text.iter().position(|byte| *byte == b'/').unwrap_or(text.len()));
    let word = String::from_utf8_lossy(first).trim_matches(|it: char| !it.is_alphanumeric()).to_lowercase();
    first.contains(&b':') || rest.starts_with(b"//") && SCHEMES.contains(&&*word)
}

fn default_authority(scheme: &str, config: &Config) -> Result<String> {
    let default = config.get("fs.defaultFS")?.unwrap_or_default();
    let url = Url::split(default.as_bytes()).filter(|url| url.scheme == scheme && !url.authority.is_empty());
    let problem =
        format!("fs.defaultFS is no {scheme}:// URL; write {scheme}://HOST:PORT/PATH, or set HADOOP_CONF_DIR");
    url.map(|url| url.authority).ok_or_else(|| Error::new(ErrorKind::Invalid, problem))
}

pub(crate) struct Url<'a> {
    pub scheme: String,
    pub authority: String,
    pub path: &'a [u8],
}

impl Url<'_> {
    /// Takes `scheme://authority/path`, and `scheme:/path` as Hadoop does.
    pub fn split(text: &[u8]) -> Option<Url<'_>> {
        let (scheme, rest) = text.split_at(text.iter().position(|byte| *byte == b':')?);
        if !scheme.first()?.is_ascii_alphabetic() || !scheme.iter().all(u8::is_ascii_alphanumeric) {
            return None;
        }
        let (authority, path) = match rest.strip_prefix(b"://") {
            Some(rest) => rest.split_at(rest.iter().position(|byte| *byte == b'/').unwrap_or(rest.len())),
            None => (&b""[..], rest.starts_with(b":/").then_some(&rest[1..])?),
        };
        let scheme = String::from_utf8_lossy(scheme).to_lowercase();
        let path = if path.is_empty() { b"/" } else { path };
        Some(Url { scheme, authority: String::from_utf8_lossy(authority).into(), path })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(url: &str) -> Result<String> {
        let mut config = Config::default();
        config.set("fs.defaultFS", "hdfs://home:9000/");
        Ok(resolve(OsStr::new(url), &(config, Identity::simple("me")))?.to_string())
    }

    #[test]
    fn urls_as_people_type_them_name_the_same_place() {
        for url in ["hdfs://home:9000/a b/%41", "HDFS://home:9000//a b/./%41/", "hdfs:///a b/%41", "hdfs:/a b/%41"] {
            assert_eq!(shown(url).unwrap(), "hdfs://home:9000/a b/%41");
        }
        for url in ["/no-such/a:b", "file:///no-such/a:b/", "file:/no-such/a:b"] {
            assert_eq!(shown(url).unwrap(), "/no-such/a:b");
        }
    }

    #[test]
    fn a_bad_url_is_never_taken_for_a_local_path() {
        for url in
            ["nn:8020/data", "hdfs//nn/data", "hdfs;//nn/data", "hdfs:data", " hdfs://nn/data", "10.0.0.1:8020/a"]
        {
            assert_eq!(shown(url).unwrap_err().kind, ErrorKind::Invalid, "{url}");
        }
        assert!(shown("./a:b").is_ok() && shown("dir//sub").is_ok() && shown("a/b:c").is_ok());
        for url in ["", "hfds://a/b", "hdfs://a/b/../c", "hdfs://a:x/b", "file://host/a", "hdfs://a/b:c"] {
            assert_eq!(shown(url).unwrap_err().kind, ErrorKind::Invalid, "{url}");
        }
    }
}
