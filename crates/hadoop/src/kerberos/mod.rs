//! Kerberos, through the system's GSSAPI library.

mod error;
mod gssapi;
mod server_principal;
mod short_name;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

pub use error::KerberosError;
pub(crate) use gssapi::{Accepted, Context, Status};
use gssapi::{Credential, Library, Name};
pub use server_principal::principal_on;
pub(crate) use server_principal::{ServerPrincipal, target_on};
pub(crate) use short_name::{granted_name, short_name};

/// Where tickets come from. The default is the cache that `kinit` fills.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KerberosOptions {
    /// By default the keytab's first, or the cache's own. `_HOST` stands for this host's name.
    pub principal: Option<String>,
    pub keytab: Option<PathBuf>,
    /// A path, or a name such as `KEYRING:persistent:1000`. With a keytab, where its tickets are kept.
    pub ticket_cache: Option<String>,
}

/// The service that a ticket is asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub service: String,
    pub host: String,
    /// If unknown, `krb5.conf` and the KDC's referrals decide.
    pub realm: Option<String>,
}

/// A source of tickets.
///
/// It holds none itself. Each connection asks the library afresh, which picks up a renewed cache, and goes back to
/// the keytab once half of a ticket's life is over.
#[derive(Clone, Debug)]
pub(crate) struct Login {
    options: Arc<KerberosOptions>,
    /// Connections that open together take turns, so that one asks the KDC and the rest find its ticket.
    turn: Arc<Mutex<()>>,
}

impl Login {
    pub(crate) fn new(mut options: KerberosOptions) -> Result<Login, KerberosError> {
        if let Some(keytab) = &options.keytab {
            File::open(keytab).map_err(|cause| KerberosError::UnreadableKeytab {
                keytab: keytab.clone(),
                cause: cause.to_string(),
            })?;
            // A cache of its own keeps this login apart from the user's and from the other side's.
            options.ticket_cache.get_or_insert_with(|| format!("MEMORY:howdah-{}", uuid::Uuid::new_v4()));
        }
        options.principal = options.principal.map(server_principal::on_this_host);
        Ok(Login { options: Arc::new(options), turn: Arc::default() })
    }

    /// Whom the tickets are for. Blocks, and fails if there is no valid ticket and none can be had.
    pub(crate) fn principal(&self) -> Result<String, KerberosError> {
        self.credential(Library::get()?)?.principal().map_err(|status| self.explain(status, None))
    }

    pub(crate) fn options(&self) -> &KerberosOptions {
        &self.options
    }

    /// How long the cache's ticket lasts. Nothing with a keytab, which gets new ones.
    pub(crate) fn time_left(&self) -> Result<Option<Duration>, KerberosError> {
        if self.options.keytab.is_some() {
            return Ok(None);
        }
        Ok(Some(Duration::from_secs(self.credential(Library::get()?)?.seconds_left.into())))
    }

    /// Begins a security context. The bytes are the first message for the server.
    pub(crate) async fn initiate(&self, target: Target) -> Result<(Context, Vec<u8>), KerberosError> {
        let (login, turn) = (self.clone(), self.turn.clone().lock_owned().await);
        let initiating = spawn_blocking(move || {
            let _turn = turn;
            let library = Library::get()?;
            let credential = login.credential(library)?;
            let name = match &target.realm {
                Some(_) => Name::principal(library, &target.to_string()),
                None => Name::service(library, &format!("{}@{}", target.service, target.host)),
            };
            name.and_then(|name| Context::initiate(credential, name))
                .map_err(|status| login.explain(status, Some(&target)))
        });
        initiating.await.map_err(|interrupted| KerberosError::Other { cause: interrupted.to_string() })?
    }

    fn credential(&self, library: &'static Library) -> Result<Credential, KerberosError> {
        let KerberosOptions { principal, keytab, ticket_cache } = &*self.options;
        let acquire = || {
            let name = principal.as_deref().map(|principal| Name::principal(library, principal)).transpose()?;
            Credential::acquire(library, name.as_ref(), keytab.as_deref(), ticket_cache.as_deref())
        };
        acquire().map_err(|status| self.explain(status, None))
    }

    fn explain(&self, status: Status, target: Option<&Target>) -> KerberosError {
        KerberosError::of_status(status, &self.options, target)
    }
}

/// The server's side: checks a client's ticket with the keytab as it is now, so that its keys can be changed.
pub(crate) fn accept(keytab: &Path, ticket: &[u8]) -> Result<Accepted, String> {
    let library = Library::get().map_err(|error| error.to_string())?;
    let credential = Credential::for_accepting(library, keytab);
    credential.and_then(|credential| Context::accept(credential, ticket)).map_err(|status| status.text)
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.service, self.host)?;
        self.realm.iter().try_for_each(|realm| write!(f, "@{realm}"))
    }
}
