//! WebHDFS over TLS, and the HttpFS gateway.

use nix::unistd::{Uid, User};

use super::daemon::Endpoints;
use super::{Cluster, Daemon, Site};
use crate::setup::{STORE_PASSWORD, authority};

impl Cluster {
    /// The URL of an absolute path at the NameNode's web port, or by the nameservice: `webhdfs`, `swebhdfs` or `hftp`.
    pub fn web_url(&self, scheme: &str, path: &str) -> String {
        let port = if scheme == "swebhdfs" { "dfs.namenode.https-address" } else { "dfs.namenode.http-address" };
        format!("{scheme}://{}{path}", self.site.get(if self.plan.ha.is_some() { "dfs.nameservices" } else { port }))
    }

    pub fn gateway_url(&self, scheme: &str, path: &str) -> String {
        format!("{scheme}://{}{path}", self.address(Daemon::Gateway))
    }

    pub(super) fn lay_out_https(&mut self) {
        // The kit itself goes on using the plain ports.
        self.site.set("dfs.http.policy", "HTTP_AND_HTTPS");
        self.site.set("hadoop.ssl.enabled.protocols", "TLSv1.2");
        self.site.set("dfs.datanode.https.address", format!("{}:0", self.plan.host));
        for n in 0..self.daemons().filter(Daemon::is_namenode).count() {
            let member = self.plan.ha.as_ref().map(|_| format!(".{}.nn{n}", self.site.get("dfs.nameservices")));
            self.site.set(&format!("dfs.namenode.https-address{}", member.unwrap_or_default()), self.ports.take());
        }
        self.site.set("dfs.journalnode.https-address", format!("{}:0", self.plan.host));
        for (side, stores) in [("server", &["keystore", "truststore"][..]), ("client", &["truststore"])] {
            let mut site = Site::default();
            for store in stores {
                let file = if *store == "keystore" { "server.p12" } else { "trust.p12" };
                site.set(&format!("ssl.{side}.{store}.location"), authority().join(file).display());
                site.set(&format!("ssl.{side}.{store}.password"), STORE_PASSWORD);
            }
            site.write_whole(&self.sandbox, &format!("conf/ssl-{side}.xml"));
        }
    }

    pub(super) fn lay_out_gateway(&mut self) {
        let (address, home, mut own) = (self.ports.take(), self.sandbox.mkdir("Gateway"), Site::default());
        own.set("httpfs.http.hostname", address.ip());
        own.set("httpfs.http.port", address.port());
        own.set("httpfs.ssl.enabled", self.plan.https);
        let mut user = User::from_uid(Uid::current()).ok().flatten().expect("this account has a name").name;
        if let Some(realm) = &self.realm {
            for (prefix, principal) in
                [("hadoop.http", "*".into()), ("httpfs.hadoop", realm.principal("hdfs/localhost"))]
            {
                own.set(&format!("{prefix}.authentication.type"), "kerberos");
                own.set(&format!("{prefix}.authentication.kerberos.principal"), principal);
                own.set(&format!("{prefix}.authentication.kerberos.keytab"), realm.service_keytab().display());
            }
            user = "hdfs".into();
        }
        own.write_whole(&self.sandbox, "conf/httpfs-site.xml");
        self.sandbox.write("conf/httpfs-signature.secret", "testkit-only");
        self.sandbox.write("conf/httpfs-log4j.properties", crate::jvm::LOG4J);
        for (service, list) in
            [("hadoop", "hosts"), ("hadoop", "users"), ("hadoop.kms", "hosts"), ("hadoop.kms", "users")]
        {
            self.site.set(&format!("{service}.proxyuser.{user}.{list}"), "*");
        }

        let mut jvm = self.jvm.clone();
        jvm.add_to_classpath(self.plan.hadoop.gateway_classpath());
        jvm.set_property("httpfs.config.dir", self.conf_dir().display());
        for kind in ["home", "log", "temp"] {
            jvm.set_property(&format!("httpfs.{kind}.dir"), home.display());
        }
        let command = jvm.command(&self.sandbox, "INFO", "org.apache.hadoop.fs.http.server.HttpFSServerWebServer");
        self.add_daemon(Daemon::Gateway, Endpoints { service: address, web: address, datanode_rpc: None }, command);
    }
}
