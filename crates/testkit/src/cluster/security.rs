//! Hadoop's secure mode.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use super::Cluster;
use crate::judge::TokenFormat;
use crate::kerberos::{Kerberos, Protection, Realm, Transfer};
use crate::setup::Hadoop;

/// The superuser of a secure cluster.
pub(super) const SUPERUSER: &str = "backup";

impl Cluster {
    /// Panics unless the cluster is secure.
    #[track_caller]
    pub fn realm(&self) -> &Arc<Realm> {
        self.realm.as_ref().expect("this cluster was not built with Kerberos")
    }

    /// The environment of a superuser's client: the configuration and, on a secure cluster, a fresh ticket.
    pub fn client_env(&self) -> Vec<(&'static str, OsString)> {
        let mut env = vec![("HADOOP_CONF_DIR", self.conf_dir().into())];
        if let Some(realm) = &self.realm {
            env.extend([
                ("KRB5_CONFIG", realm.krb5_conf().into()),
                ("KRB5CCNAME", realm.ticket_cache(SUPERUSER).into()),
            ]);
        }
        env
    }

    /// A file with new delegation tokens for the user, as `HADOOP_TOKEN_FILE_LOCATION` names.
    pub fn token_file(&self, user: &str, format: TokenFormat) -> PathBuf {
        self.sandbox.write(&format!("{user}-{format:?}.tokens"), self.judge().as_user(user).delegation_tokens(format))
    }

    pub(super) fn secure(&mut self, kerberos: &Kerberos) {
        let realm = self.realm().clone();
        let keytab = realm.service_keytab().display().to_string();
        let (service, web) = (realm.principal("hdfs/localhost"), realm.principal("HTTP/localhost"));
        let site = &mut self.site;
        site.set("hadoop.security.authentication", "kerberos");
        site.set("hadoop.security.authorization", true);
        site.set("hadoop.rpc.protection", kerberos.rpc.name());

        site.set("dfs.namenode.kerberos.principal", realm.principal("hdfs/_HOST"));
        for daemon in ["datanode", "journalnode"] {
            site.set(&format!("dfs.{daemon}.kerberos.principal"), &service);
        }
        for daemon in ["namenode", "datanode", "journalnode"] {
            site.set(&format!("dfs.{daemon}.keytab.file"), &keytab);
            site.set(&format!("dfs.{daemon}.kerberos.internal.spnego.principal"), &web);
        }
        for daemon in ["resourcemanager", "nodemanager"] {
            site.set(&format!("yarn.{daemon}.principal"), &service);
            site.set(&format!("yarn.{daemon}.keytab"), &keytab);
        }
        for prefix in ["hadoop.http", "dfs.web", "hadoop.kms"] {
            site.set(&format!("{prefix}.authentication.type"), "kerberos");
            // A star takes every HTTP principal in the keytab.
            site.set(
                &format!("{prefix}.authentication.kerberos.principal"),
                if prefix == "dfs.web" { &web } else { "*" },
            );
            site.set(&format!("{prefix}.authentication.kerberos.keytab"), &keytab);
        }
        site.set("hadoop.http.authentication.kerberos.endpoint.whitelist", "/jmx");

        site.set("dfs.block.access.token.enable", true);
        let protection = match kerberos.transfer {
            Transfer::Sasl(protection) => protection,
            Transfer::Encrypted => Protection::Privacy,
        };
        site.set("dfs.data.transfer.protection", protection.name());
        site.set("dfs.encrypt.data.transfer", kerberos.transfer == Transfer::Encrypted);
        // 2.7's AES streams fail to close on JDK 17, so it keeps its default, 3DES.
        if self.plan.hadoop != Hadoop::V2_7_3 {
            site.set("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding");
        }
    }
}
