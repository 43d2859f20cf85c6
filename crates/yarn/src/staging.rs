//! An application's private directory, from which the NodeManagers fetch its program.

use std::io::Read;

use hadoop::{Address, Config};
use store::{Credentials, Detail, Error, ErrorKind, Name, Place, Result, Setting, Time};

use crate::messages::{ApplicationId, LocalResource, NamedResource, Url};

const KEY: &str = "howdah.yarn.staging-dir";
const PRIVATE: u16 = 0o700;
const LONGEST_RUN: i128 = 90 * 24 * 3600 * Time::SECOND;
const A_FILE: i32 = 2;
const FOR_THIS_APPLICATION: i32 = 3;

#[derive(Clone)]
pub struct Staging(Place);

impl Staging {
    /// The URL of the directory that holds those of all of a user's applications.
    pub fn home(config: &Config, user: &str) -> Result<String> {
        let homes = config.get("dfs.user.home.dir.prefix")?.unwrap_or("/user".into());
        let home = config.get(KEY)?.map(|shared| format!("{}/{user}", shared.trim_end_matches('/')));
        let home = home.unwrap_or_else(|| format!("{homes}/{user}/.howdah-staging"));
        let default = config.get("fs.defaultFS")?.filter(|it| it.contains("://") && !it.starts_with("file:"));
        let missing = || {
            Error::new(
                ErrorKind::Invalid,
                format!("fs.defaultFS is no cluster; set {KEY} to a URL that the nodes can read"),
            )
        };
        if home.contains("://") {
            Ok(home)
        } else {
            Ok(format!("{}{home}", default.ok_or_else(missing)?.trim_end_matches('/')))
        }
    }

    pub fn of(application: &ApplicationId, home: &str, credentials: &dyn Credentials) -> Result<Staging> {
        Ok(Staging(store::resolve(home.as_ref(), credentials)?.child(&Name::own(application))))
    }

    pub async fn make(&self) -> Result<()> {
        let advised = |error: Error| Error { cause: format!("{}, or set {KEY}", error.cause), ..error };
        let made = self.0.make_with_parents(PRIVATE, 0o755).await.map_err(advised)?;
        let home = self.0.parent().unwrap_or(self.0.clone());
        let (own, above) = tokio::try_join!(self.0.entry(Detail::Brief), home.entry(Detail::Brief))?;
        // Whoever could put another program here would run it with this user's keys.
        if made.is_empty() || above.owner != own.owner || above.mode & 0o022 != 0 {
            return Err(home.refusal(format_args!(
                "others could change what is staged in it; make it {}'s with mode 0700, or set {KEY}",
                own.owner
            )));
        }
        // A default ACL above it may have let others in.
        if own.has_acl { self.0.set(Setting::Mode(PRIVATE)).await } else { Ok(()) }
    }

    pub async fn add(&self, name: &str, size: u64, bytes: impl Read + Send) -> Result<()> {
        self.file(name).write(size, bytes).await
    }

    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let Some(entry) = self.file(name).stat(Detail::Brief).await? else { return Ok(None) };
        self.file(name).read(&entry).await.map(Some)
    }

    pub async fn names(&self) -> Result<Vec<String>> {
        names_in(&self.0).await
    }

    /// The other applications that have one beside it.
    pub async fn neighbours(&self) -> Result<Vec<(ApplicationId, Staging)>> {
        let home = self.0.parent().unwrap_or(self.0.clone());
        let applications = names_in(&home).await?.into_iter().filter_map(|name| name.parse::<ApplicationId>().ok());
        let all = applications.map(|application| (application.clone(), Staging(home.child(&Name::own(application)))));
        Ok(all.filter(|(_, other)| other.0.path != self.0.path).collect())
    }

    /// Older than any run is likely to be.
    pub async fn is_ancient(&self) -> bool {
        self.0.entry(Detail::Brief).await.is_ok_and(|entry| Time::now().0 - entry.modified.0 > LONGEST_RUN)
    }

    pub async fn remove(&self) -> Result<()> {
        self.0.remove(true).await
    }

    /// A NodeManager refuses a file whose time is not the one that it was told.
    pub(crate) async fn resource(&self, name: &str) -> Result<NamedResource> {
        let (file, top) = (self.file(name), self.0.store.url(&Default::default()));
        let (entry, (scheme, authority)) =
            (file.entry(Detail::Brief).await?, top.split_once("://").unwrap_or_default());
        let authority = authority.trim_end_matches('/');
        let (host, port) = match Address::parse(authority, 0) {
            Ok(Address { host, port }) if port > 0 => (host, port.into()),
            _ => (authority.into(), -1),
        };
        let url = Url { scheme: scheme.into(), host: Some(host), port, path: format!("/{}", file.path) };
        let (size, modified) = (entry.size as i64, entry.modified.in_units(Time::MILLISECOND) as i64);
        let resource = LocalResource { url, size, modified, kind: A_FILE, visibility: FOR_THIS_APPLICATION };
        Ok(NamedResource { name: name.into(), resource })
    }

    fn file(&self, name: &str) -> Place {
        self.0.child(&Name::own(name))
    }
}

async fn names_in(directory: &Place) -> Result<Vec<String>> {
    let (mut listing, mut names) = (directory.list(Detail::Brief), Vec::new());
    while let Some((name, _)) = listing.next().await? {
        names.push(name.to_string());
    }
    Ok(names)
}
