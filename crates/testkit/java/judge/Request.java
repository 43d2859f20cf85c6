package judge;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider;
import org.apache.hadoop.security.UserGroupInformation;

/** A request's arguments, with the cluster and the user that it is for. */
record Request(JsonNode args, Configuration conf, Login login, UserGroupInformation user) {
  private static final Map<String, Configuration> CONFIGURATIONS = new ConcurrentHashMap<>();
  // Hadoop caches a client for each user object, so one for each cluster keeps like-named clusters apart.
  private static final Map<List<Object>, UserGroupInformation> USERS = new ConcurrentHashMap<>();

  static Request of(JsonNode message) {
    String confDir = message.get("conf_dir").asText();
    Login login = Login.of(message);
    return new Request(
        message.get("args"),
        CONFIGURATIONS.computeIfAbsent(confDir, Request::load),
        login,
        USERS.computeIfAbsent(List.of(confDir, login), key -> login.newUser()));
  }

  private static Configuration load(String confDir) {
    Configuration conf = new HdfsConfiguration();
    for (File site : new File(confDir).listFiles((dir, name) -> name.endsWith("-site.xml"))) {
      conf.addResource(new Path(site.toURI()));
    }
    // Without these a client sleeps 400 ms on half of all small files, and seconds on every job.
    conf.setInt("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", 5);
    conf.setInt("dfs.client.block.write.locateFollowingBlock.retries", 14);
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
    // A call on a connection that a restarted NameNode had would fail.
    conf.setInt("ipc.client.connection.maxidletime", 1000);
    conf.setBoolean("ipc.client.fallback-to-simple-auth-allowed", true);
    // An observer may not yet know what another client has done.
    for (String nameservice : conf.getTrimmedStrings("dfs.nameservices")) {
      conf.set("dfs.client.failover.proxy.provider." + nameservice, ConfiguredFailoverProxyProvider.class.getName());
    }
    conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
    conf.set("hadoop.tmp.dir", System.getProperty("java.io.tmpdir"));
    return conf;
  }

  /** The same cluster and user, with other arguments. */
  Request with(JsonNode otherArgs) {
    return new Request(otherArgs, conf, login, user);
  }

  boolean has(String name) {
    return args.hasNonNull(name);
  }

  /** Null where the argument is. */
  String text(String name) {
    return args.get(name).textValue();
  }

  long number(String name) {
    return args.get(name).longValue();
  }

  long number(String name, long otherwise) {
    return has(name) ? number(name) : otherwise;
  }

  byte[] bytes(String name) throws IOException {
    return args.get(name).binaryValue();
  }

  boolean flag(String name) {
    return args.get(name).booleanValue();
  }

  Path path() {
    return new Path(text("path"));
  }

  boolean isLocal() {
    return "file".equals(path().toUri().getScheme());
  }

  FileSystem fs() throws IOException {
    // The usual local file system would write a .crc file beside each file.
    return isLocal() ? FileSystem.getLocal(conf).getRaw() : path().getFileSystem(conf);
  }

  DistributedFileSystem hdfs() throws IOException {
    return (DistributedFileSystem) fs();
  }
}
