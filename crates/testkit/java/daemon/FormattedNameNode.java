package daemon;

import java.nio.file.Files;
import java.nio.file.Paths;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.server.namenode.NameNode;
import org.apache.hadoop.util.GenericOptionsParser;

/** Apache's NameNode, formatted on its first start. Doing both in one JVM saves seconds. */
public final class FormattedNameNode {
  private FormattedNameNode() {}

  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    new GenericOptionsParser(conf, args);
    if (!Files.exists(Paths.get(conf.get("dfs.namenode.name.dir"), "current"))) {
      // The cache would register its metrics, under a name that the real one needs.
      conf.setBoolean("dfs.namenode.enable.retrycache", false);
      NameNode.format(conf);
    }
    // Hadoop has no setting for this, yet old namespaces hold symlinks.
    FileSystem.enableSymlinks();
    NameNode.main(args);
  }
}
