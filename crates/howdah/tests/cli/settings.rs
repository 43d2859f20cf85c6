//! A cluster's configuration with some settings changed for howdah alone.

use std::fs;
use std::path::Path;

use testkit::Sandbox;

/// A silent server is left after two or three seconds.
pub const QUICK_TIMEOUTS: &[(&str, &str)] = &[
    ("dfs.client.socket-timeout", "2000"),
    ("ipc.client.rpc-timeout.ms", "3000"),
    ("dfs.client.failover.sleep.base.millis", "20"),
    ("dfs.client.failover.sleep.max.millis", "200"),
    ("dfs.client.failover.max.attempts", "900"),
];

/// After [`QUICK_TIMEOUTS`], a NameNode that does not serve is waited for about four seconds.
pub const LITTLE_PATIENCE: &[(&str, &str)] = &[("dfs.client.failover.max.attempts", "22")];

/// The sandbox is the new configuration directory. Of two settings for a key, the later wins.
pub fn overridden(conf_dir: &Path, settings: &[&[(&str, &str)]]) -> Sandbox {
    let property =
        |(key, value): &(&str, &str)| format!("<property><name>{key}</name><value>{value}</value></property>");
    let ending = settings.concat().iter().map(property).collect::<String>() + "</configuration>";
    let sandbox = Sandbox::create();
    for name in ["core-site.xml", "hdfs-site.xml"] {
        let text = fs::read_to_string(conf_dir.join(name)).expect("read the cluster's configuration");
        sandbox.write(name, text.replace("</configuration>", &ending));
    }
    sandbox
}
