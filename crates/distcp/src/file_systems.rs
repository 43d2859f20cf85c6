//! Paths as Hadoop's tools take them: on the default file system, and from the user's home directory.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use encoding_rs_io::DecodeReaderBytesBuilder;
use hadoop::{Config, ConfigError, Identity, LoginOptions};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use store::{Credentials, Detail, Error, ErrorKind, Name, Path, Place, Result};

const LOCAL: &str = "file:";
const LARGEST_TEXT: u64 = 1 << 30;

/// A path with its file system. It shows as Hadoop shows it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Uri {
    /// Such as `hdfs://host:8020` or `file:`.
    pub root: Arc<str>,
    pub path: Path,
}

pub(crate) struct FileSystems {
    pub config: Config,
    token_files: Vec<PathBuf>,
    identity: OnceLock<Identity>,
    roots: Mutex<HashMap<Arc<str>, Place>>,
}

impl Uri {
    pub fn is_local(&self) -> bool {
        &*self.root == LOCAL
    }

    pub fn at(&self, path: Path) -> Uri {
        Uri { root: self.root.clone(), path }
    }

    pub fn join(&self, below: &Path) -> Uri {
        self.at(self.path.join(below))
    }

    pub fn child(&self, name: &Name) -> Uri {
        self.at(self.path.child(name))
    }

    /// With no character escaped.
    pub fn text(&self) -> String {
        format!("{}/{}", self.root, String::from_utf8_lossy(self.path.as_bytes()))
    }

    /// Hadoop keeps a local file's checksums beside it, and shows them in no listing.
    pub fn is_hidden(&self) -> bool {
        let is_checksums = |name: Name| name.as_bytes().starts_with(b".") && name.as_bytes().ends_with(b".crc");
        self.is_local() && self.path.name().is_some_and(is_checksums)
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.root, self.path)
    }
}

impl FileSystems {
    pub fn new(config: Config, token_files: Vec<PathBuf>) -> FileSystems {
        FileSystems { config, token_files, identity: OnceLock::new(), roots: Mutex::default() }
    }

    /// Takes the text literally.
    pub fn uri(&self, text: &str) -> Result<Uri> {
        let (start, rest) = self.start_of(text)?;
        Ok(rest.split('/').fold(start, step))
    }

    /// The directory that a path or a glob starts from, and the rest of it.
    pub fn start_of<'a>(&self, text: &'a str) -> Result<(Uri, &'a str)> {
        let default = self.default_root()?;
        [text, &default].into_iter().try_for_each(store::refuse_secret)?;
        let (scheme, authority, path) = split(text);
        let (default_scheme, default_authority, _) = split(&default);
        let scheme = scheme.or(default_scheme).unwrap_or_default().to_ascii_lowercase();
        let is_default = default_scheme.is_some_and(|default| default.eq_ignore_ascii_case(&scheme));
        let root = match if authority.is_empty() && is_default { default_authority } else { authority } {
            "" | "localhost" if scheme == "file" => LOCAL.into(),
            authority => format!("{scheme}://{authority}"),
        };
        let top = Uri { root: root.into(), path: Path::default() };
        if path.starts_with('/') || !authority.is_empty() {
            return Ok((top, path));
        }
        let invalid = |cause: &dyn fmt::Display| Error::new(ErrorKind::Invalid, cause).at(text);
        if path.len() != text.len() {
            return Err(invalid(&"write SCHEME://HOST/PATH, or put ./ before a name with a colon"));
        }
        let home = match top.is_local() {
            true => std::env::current_dir().map_err(|error| invalid(&error))?.as_os_str().as_bytes().to_vec(),
            false => {
                let prefix = self.config.get("dfs.user.home.dir.prefix")?.unwrap_or("/user".into());
                format!("{prefix}/{}", self.identity(&self.config)?.user()).into_bytes()
            }
        };
        Ok((top.at(Path::parse(&home).ok_or_else(|| invalid(&"the home directory has `..` in it"))?), path))
    }

    /// Hadoop 1 wrote `local` and `HOST:PORT`.
    fn default_root(&self) -> Result<String> {
        Ok(match self.config.get("fs.defaultFS")?.filter(|default| default != "local") {
            None => "file:///".into(),
            Some(default) if default.contains('/') => default,
            Some(authority) => format!("hdfs://{authority}"),
        })
    }

    /// All places on one file system share its client.
    pub fn place(&self, uri: &Uri) -> Result<Place> {
        if uri.is_local() {
            return store::resolve(std::ffi::OsStr::from_bytes(&[b"/", uri.path.as_bytes()].concat()), self);
        }
        let mut roots = self.roots.lock();
        let root = match roots.get(&uri.root) {
            Some(root) => root,
            None => {
                let root = store::resolve(format!("{}/", uri.root).as_ref(), self)?;
                roots.entry(uri.root.clone()).or_insert(root)
            }
        };
        let place = root.join(&uri.path);
        // A tree inside one mount is just the place that it is mounted from.
        Ok(match place.store.mounts(&place.path).as_deref() {
            Some([(point, mounted)]) if point.is_top() => mounted.clone(),
            _ => place,
        })
    }

    /// The lines of a text file that are not blank, each with its number.
    pub async fn lines(&self, uri: &Uri) -> Result<Vec<(usize, String)>> {
        let place = self.place(uri)?;
        let entry = place.entry(Detail::Brief).await?;
        if entry.is_directory() || entry.size > LARGEST_TEXT {
            return Err(place.error(ErrorKind::Invalid, "it must be a text file of at most 1 GiB"));
        }
        let bytes = place.read(&entry).await?;
        let mut text = String::new();
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(&bytes[..]).read_to_string(&mut text);
        if decoded.is_err() || text.contains('\0') {
            return Err(place.error(ErrorKind::Invalid, "it is not text in UTF-8; save it as that"));
        }
        let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')));
        Ok(lines.filter(|(_, line)| !line.trim().is_empty()).map(|(number, line)| (number, line.to_owned())).collect())
    }
}

impl Credentials for FileSystems {
    fn config(&self) -> Result<Config, ConfigError> {
        Ok(self.config.clone())
    }

    fn identity(&self, config: &Config) -> Result<Identity, ConfigError> {
        if let Some(identity) = self.identity.get() {
            return Ok(identity.clone());
        }
        let mut login = LoginOptions::from_env();
        login.token_files.extend(self.token_files.iter().cloned());
        let identity = Identity::new(config, login)?;
        Ok(self.identity.get_or_init(|| identity).clone())
    }
}

/// Follows one literal name of a path.
pub(crate) fn step(from: Uri, name: &str) -> Uri {
    match Name::new(name) {
        Some(name) => from.child(&name),
        None if name == ".." => from.at(from.path.parent().unwrap_or_default()),
        None => from,
    }
}

/// The scheme, the authority and the path.
fn split(text: &str) -> (Option<&str>, &str, &str) {
    let (scheme, rest) = match text.split_once(':') {
        Some((scheme, rest)) if !scheme.contains('/') => (Some(scheme), rest),
        _ => (None, text),
    };
    let Some(rest) = rest.strip_prefix("//") else { return (scheme, "", rest) };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    (scheme, authority, if path.is_empty() { "/" } else { path })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn qualified(default: (&str, &str), text: &str) -> String {
        let mut config = Config::default();
        config.set(default.0, default.1);
        let systems = FileSystems::new(config, Vec::new());
        systems.identity.get_or_init(|| Identity::simple("me"));
        systems.uri(text).map_or_else(|error| error.cause, |uri| uri.text())
    }

    #[test]
    fn a_path_is_completed_from_the_default_file_system() {
        for (text, uri) in [
            ("/a//b/", "hdfs://nn:1/a/b"),
            ("a/../b%20+#", "hdfs://nn:1/user/me/b%20+#"),
            ("HDFS:///a", "hdfs://nn:1/a"),
            ("hdfs:/a", "hdfs://nn:1/a"),
            ("//other/a", "hdfs://other/a"),
            ("s3a://bucket", "s3a://bucket/"),
            ("file:///a", "file:/a"),
        ] {
            assert_eq!(qualified(("fs.defaultFS", "hdfs://nn:1/"), text), uri);
            assert_eq!(qualified(("fs.default.name", "nn:1"), text), uri);
        }
        assert_eq!(qualified(("fs.default.name", "local"), "/a"), "file:/a");
        assert!(qualified(("fs.defaultFS", "hdfs://nn"), "nn:8020/a").contains("write SCHEME"));
    }
}
