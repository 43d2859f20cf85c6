//! One realm: its KDC, principals, keytabs and tickets.

use std::fs::File;
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::child::OwnedChild;
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::setup::{KERBEROS, run};
use crate::wait::wait_until;

const LIBDEFAULTS: &str = "\
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = \"\"
  rdns = false
  udp_preference_limit = 1
";

/// A realm with a name and a KDC of its own. A user comes into being when first named.
pub struct Realm {
    name: String,
    address: SocketAddr,
    _kdc: Option<OwnedChild>,
    /// Held while the database changes.
    admin: Mutex<()>,
    files_made: AtomicU32,
    sandbox: Sandbox,
    _ports: Ports,
}

impl Realm {
    pub fn start() -> Arc<Self> {
        let mut ports = Ports::claim();
        let address = ports.take();
        let (name, sandbox) = (format!("R{}.TEST", address.port()), Sandbox::create());
        let (admin, files_made) = Default::default();
        let mut realm = Self { name, address, _kdc: None, admin, files_made, sandbox, _ports: ports };
        realm.sandbox.write("krb5.conf", krb5_conf(&[&realm]));
        realm.sandbox.write("kdc.conf", realm.kdc_conf());
        run(realm.command("kdb5_util").args(["create", "-s", "-P", "test-only"]));
        let log = File::create(realm.sandbox.mkdir("logs").join("kdc.log")).expect("create a log");
        realm._kdc = Some(OwnedChild::spawn(realm.command("krb5kdc").arg("-n").stderr(log)));
        wait_until("the KDC listens", || TcpStream::connect(address).is_ok());
        Arc::new(realm)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// `user@REALM`.
    pub fn principal(&self, user: &str) -> String {
        format!("{user}@{}", self.name)
    }

    /// What `KRB5_CONFIG` should name.
    pub fn krb5_conf(&self) -> PathBuf {
        self.sandbox.path().join("krb5.conf")
    }

    /// A `krb5.conf` that also knows where another realm's KDC is. Neither realm trusts the other.
    pub fn krb5_conf_with(&self, other: &Self) -> PathBuf {
        self.sandbox.write(&self.new_file_name("krb5.conf"), krb5_conf(&[self, other]))
    }

    pub fn keytab(&self, user: &str) -> PathBuf {
        self.keytab_of(&user.replace('/', "_"), &[user.into()])
    }

    /// A new ticket cache with the user's ticket, as a value for `KRB5CCNAME`.
    pub fn ticket_cache(&self, user: &str) -> String {
        let cache = format!("FILE:{}", self.sandbox.path().join(self.new_file_name("tickets")).display());
        run(self.command("kinit").args(["-c", &cache, "-k", "-t"]).arg(self.keytab(user)).arg(self.principal(user)));
        cache
    }

    /// Tickets that this user gets from now on last no longer than this. Otherwise they last a day.
    pub fn limit_ticket_life(&self, user: &str, life: Duration) {
        self.keytab(user);
        let _admin = self.admin.lock().unwrap();
        run(self.command("kadmin.local").args(["modprinc", "-maxlife", &format!("{}s", life.as_secs()), user]));
    }

    /// The daemons' keys, under every name that `_HOST` may become.
    pub fn service_keytab(&self) -> PathBuf {
        let resolved = run(Command::new("getent").args(["hosts", "127.0.0.1"])).to_lowercase();
        let mut hosts: Vec<&str> = resolved.split_whitespace().take(2).chain(["localhost"]).collect();
        hosts.dedup();
        let principals = hosts.iter().flat_map(|host| [format!("hdfs/{host}"), format!("HTTP/{host}")]);
        self.keytab_of("services", &principals.collect::<Vec<_>>())
    }

    fn keytab_of(&self, name: &str, principals: &[String]) -> PathBuf {
        let keytab = self.sandbox.path().join(format!("{name}.keytab"));
        let _admin = self.admin.lock().unwrap();
        if !keytab.exists() {
            for principal in principals {
                run(self.command("kadmin.local").args(["addprinc", "-randkey", principal]));
            }
            run(self.command("kadmin.local").args(["ktadd", "-k"]).arg(&keytab).args(principals));
        }
        keytab
    }

    fn new_file_name(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.files_made.fetch_add(1, Ordering::Relaxed))
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.sandbox.command(KERBEROS.program(program));
        command.env("KRB5_CONFIG", self.krb5_conf()).env("KRB5_KDC_PROFILE", self.sandbox.path().join("kdc.conf"));
        command
    }

    fn kdc_conf(&self) -> String {
        let (Self { name, address, .. }, dir) = (self, self.sandbox.path().display());
        format!(
            "[realms]
  {name} = {{
    kdc_listen = {address}
    kdc_tcp_listen = {address}
    database_name = {dir}/principals
    key_stash_file = {dir}/stash
  }}
[logging]
  kdc = STDERR
"
        )
    }
}

/// The first realm is the default.
fn krb5_conf(realms: &[&Realm]) -> String {
    let kdcs: String =
        realms.iter().map(|realm| format!("  {} = {{\n    kdc = {}\n  }}\n", realm.name, realm.address)).collect();
    format!("[libdefaults]\n  default_realm = {}\n  {LIBDEFAULTS}[realms]\n{kdcs}", realms[0].name)
}
