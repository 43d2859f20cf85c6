//! The key management server, which encryption zones need.

use super::daemon::Endpoints;
use super::{Cluster, Daemon};

impl Cluster {
    pub(super) fn lay_out_kms(&mut self) {
        let (address, home) = (self.ports.take(), self.sandbox.mkdir("Kms"));
        let site = &mut self.site;
        site.set("hadoop.security.key.provider.path", format!("kms://http@{address}/kms"));
        site.set("hadoop.kms.http.host", address.ip());
        site.set("hadoop.kms.http.port", address.port());
        site.set("hadoop.kms.key.provider.uri", format!("jceks://file@{}/keys", home.display()));
        site.set("hadoop.kms.key.authorization.enable", false);
        site.set("hadoop.kms.proxyuser.oozie.hosts", "*");
        site.set("hadoop.kms.proxyuser.oozie.groups", "staff");
        // With no lists, everyone may do everything.
        self.sandbox.write("conf/kms-acls.xml", "<configuration/>\n");

        let mut jvm = self.jvm.clone();
        jvm.set_property("log4j.configuration", "log4j.properties");
        jvm.set_property("kms.config.dir", self.conf_dir().display());
        for kind in ["home", "log", "temp"] {
            jvm.set_property(&format!("kms.{kind}.dir"), home.display());
        }
        let command = jvm.command(&self.sandbox, "INFO", "org.apache.hadoop.crypto.key.kms.server.KMSWebServer");
        self.add_daemon(Daemon::Kms, Endpoints { service: address, web: address, datanode_rpc: None }, command);
    }

    /// Any answer will do, even a refusal.
    pub(super) fn kms_is_ready(&self) -> bool {
        minreq::get(format!("http://{}/kms/v1/keys/names", self.address(Daemon::Kms))).with_timeout(30).send().is_ok()
    }
}
