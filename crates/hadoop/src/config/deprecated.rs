//! Old names of the keys that matter to a client or a backup. Hadoop treats both names as one property.

pub(super) fn current_name(key: &str) -> &str {
    match key {
        "fs.default.name" => "fs.defaultFS",
        "dfs.umaskmode" => "fs.permissions.umask-mode",
        "dfs.block.size" => "dfs.blocksize",
        "io.bytes.per.checksum" => "dfs.bytes-per-checksum",
        "dfs.write.packet.size" => "dfs.client-write-packet-size",
        "dfs.socket.timeout" => "dfs.client.socket-timeout",
        "dfs.read.prefetch.size" => "dfs.client.read.prefetch.size",
        "dfs.federation.nameservices" => "dfs.nameservices",
        "dfs.federation.nameservice.id" => "dfs.nameservice.id",
        "dfs.encryption.key.provider.uri" => "hadoop.security.key.provider.path",
        "dfs.http.address" => "dfs.namenode.http-address",
        "dfs.https.address" => "dfs.namenode.https-address",
        "dfs.secondary.http.address" => "dfs.namenode.secondary.http-address",
        "dfs.https.client.keystore.resource" => "dfs.client.https.keystore.resource",
        "dfs.https.need.client.auth" => "dfs.client.https.need-auth",
        "dfs.permissions" => "dfs.permissions.enabled",
        "dfs.permissions.supergroup" => "dfs.permissions.superusergroup",
        "dfs.access.time.precision" => "dfs.namenode.accesstime.precision",
        "dfs.replication.min" => "dfs.namenode.replication.min",
        "dfs.datanode.max.xcievers" => "dfs.datanode.max.transfer.threads",
        "dfs.name.dir" => "dfs.namenode.name.dir",
        "dfs.name.edits.dir" => "dfs.namenode.edits.dir",
        "dfs.data.dir" => "dfs.datanode.data.dir",
        "fs.checkpoint.period" => "dfs.namenode.checkpoint.period",
        current => current,
    }
}
