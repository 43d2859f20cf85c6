//! Hadoop's configuration: the properties of `core-site.xml` and `hdfs-site.xml`, read as Java reads them.

mod deprecated;
mod document;
mod error;
mod expand;
mod export;
mod loader;
mod namenodes;
mod umask;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt, fs};

use deprecated::current_name;
pub use error::ConfigError;
use loader::Loader;
pub use units::size as parse_size;

const SITE_FILES: [&str; 2] = ["core-site.xml", "hdfs-site.xml"];

/// Cheap to clone. Hadoop's built-in defaults are not here: whoever reads a key knows its default.
#[derive(Clone, Default)]
pub struct Config {
    properties: Arc<BTreeMap<String, Property>>,
    dir: Option<Arc<Path>>,
}

#[derive(Clone)]
struct Property {
    raw: String,
    origin: Option<Origin>,
    is_final: bool,
}

/// Where in which file something was written.
#[derive(Clone, Debug)]
pub struct Origin {
    file: Arc<Path>,
    line: usize,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

impl Config {
    /// Reads the site files in `dir`. Either may be missing; the directory may not.
    pub fn load(dir: &Path) -> Result<Config, ConfigError> {
        fs::read_dir(dir).map_err(|cause| ConfigError::Directory { dir: dir.to_owned(), cause })?;
        Config::load_files(dir, &SITE_FILES)
    }

    /// Reads another file of the same directory, such as `ssl-client.xml`. It may be missing.
    pub fn sibling(&self, name: &str) -> Result<Config, ConfigError> {
        self.dir.as_ref().map_or_else(|| Ok(Config::default()), |dir| Config::load_files(dir, &[name]))
    }

    /// The path of another file of the same directory, if it is there.
    pub fn beside(&self, name: &Path) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(name)).filter(|file| file.is_file())
    }

    /// Lets a file override the properties that are not final, as `-conf` does in Hadoop.
    pub fn add_file(&mut self, file: &Path) -> Result<(), ConfigError> {
        let mut loader = Loader::new(self.dir.as_deref().unwrap_or(Path::new(".")), (*self.properties).clone());
        loader.load_if_present(file)?;
        self.properties = Arc::new(loader.into_properties());
        Ok(())
    }

    fn load_files(dir: &Path, names: &[&str]) -> Result<Config, ConfigError> {
        let mut loader = Loader::new(dir, BTreeMap::new());
        for name in names {
            loader.load_if_present(&dir.join(name))?;
        }
        Ok(Config { properties: Arc::new(loader.into_properties()), dir: Some(dir.into()) })
    }

    /// Reads `HADOOP_CONF_DIR`, else `$HADOOP_HOME/etc/hadoop`, else `/etc/hadoop/conf` if there is one.
    pub fn from_env() -> Result<Config, ConfigError> {
        let path_in = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        path_in("HADOOP_CONF_DIR")
            .or_else(|| path_in("HADOOP_HOME").map(|home| home.join("etc/hadoop")))
            .or_else(|| Some(PathBuf::from("/etc/hadoop/conf")).filter(|dir| dir.exists()))
            .map_or_else(|| Ok(Config::default()), |dir| Config::load(&dir))
    }

    /// Overrides a property, even a final one, as `-D` does in Hadoop.
    pub fn set(&mut self, key: impl AsRef<str>, value: impl Into<String>) {
        let key = current_name(trim(key.as_ref())).to_owned();
        Arc::make_mut(&mut self.properties).insert(key, Property { raw: value.into(), origin: None, is_final: false });
    }

    /// The value with its variables expanded and its padding removed. An empty value counts as none.
    pub fn get(&self, key: &str) -> Result<Option<String>, ConfigError> {
        Ok(self.untrimmed(key)?.map(|value| trim(&value).to_owned()).filter(|value| !value.is_empty()))
    }

    /// For a value in which a space means something, as in a list of users and groups.
    pub fn untrimmed(&self, key: &str) -> Result<Option<String>, ConfigError> {
        let Some(property) = self.property(key) else { return Ok(None) };
        let raw_value = |name: &str| self.property(name).map(|property| property.raw.clone());
        let expanded = expand::expand(&property.raw, raw_value, |name| env::var(name).ok())
            .ok_or_else(|| ConfigError::Expansion { setting: self.describe(key) })?;
        Ok(Some(expanded))
    }

    /// The items of a value, which commas or line breaks separate.
    pub fn list(&self, key: &str) -> Result<Vec<String>, ConfigError> {
        let value = self.get(key)?.unwrap_or_default();
        Ok(value.split([',', '\n']).map(trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    /// Like Java, this takes `0x1f` for a number.
    pub fn parse<T: FromStr>(&self, key: &str) -> Result<Option<T>, ConfigError> {
        self.read(key, "a value of the kind and range that Hadoop documents for it", |value| {
            value.parse().ok().or_else(|| units::hexadecimal(value)?.to_string().parse().ok())
        })
    }

    /// Java takes a misspelt flag for its default. That could turn a safeguard off, so it is an error here.
    pub fn flag(&self, key: &str) -> Result<Option<bool>, ConfigError> {
        self.read(key, "true or false", |value| value.to_ascii_lowercase().parse().ok())
    }

    /// A number of bytes, such as `134217728` or `128m`.
    pub fn size(&self, key: &str) -> Result<Option<u64>, ConfigError> {
        self.read(key, "a size such as 134217728 or 128m", units::size)
    }

    /// A time such as `30s`. A bare number counts in `unit`.
    pub fn duration(&self, key: &str, unit: Duration) -> Result<Option<Duration>, ConfigError> {
        self.read(key, "a whole number, bare or with ns, us, ms, s, m, h or d", |value| units::duration(value, unit))
    }

    /// A time limit in milliseconds. Zero or less, which Hadoop takes for "wait for ever", gives `default` too.
    pub fn timeout(&self, key: &str, default: Duration) -> Result<Duration, ConfigError> {
        const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        if self.get(key)?.is_some_and(|value| value.parse::<i64>().is_ok_and(i64::is_negative)) {
            return Ok(default);
        }
        let limit = self.duration(key, Duration::from_millis(1))?.filter(|limit| !limit.is_zero());
        // The cap lets callers add the limit to an instant without overflow.
        Ok(limit.unwrap_or(default).min(A_YEAR))
    }

    /// Converts a value with `convert`. Where that fails, the error says where the value is and what was `expected`.
    pub fn read<T>(
        &self,
        key: &str,
        expected: &'static str,
        convert: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let Some(value) = self.get(key)? else { return Ok(None) };
        convert(&value).map(Some).ok_or_else(|| ConfigError::Value { setting: self.describe(key), expected })
    }

    /// The keys that begin with `prefix`, whole and in order.
    pub fn keys_with_prefix<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from_prefix = self.properties.range(prefix.to_owned()..);
        from_prefix.map(|(key, _)| key.as_str()).take_while(move |key| key.starts_with(prefix))
    }

    fn property(&self, key: &str) -> Option<&Property> {
        self.properties.get(current_name(trim(key)))
    }

    fn describe(&self, key: &str) -> String {
        match self.property(key).and_then(|property| property.origin.as_ref()) {
            Some(origin) => format!("{key} ({origin})"),
            None => key.to_owned(),
        }
    }
}

/// Any value may be a secret, so only the keys are shown.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("keys", &self.properties.keys()).finish_non_exhaustive()
    }
}

/// Java's `String.trim`.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}
