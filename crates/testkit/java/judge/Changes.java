package judge;

import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.fs.Options.Rename;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.SafeModeAction;
import org.apache.hadoop.fs.permission.AclEntry;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.protocol.ErasureCodingPolicy;
import org.apache.hadoop.hdfs.protocol.HdfsConstants;
import org.apache.hadoop.io.erasurecode.ECSchema;

/** Operations that change names and attributes. */
final class Changes {
  interface Change {
    void apply(Request request) throws Exception;
  }

  static final Map<String, Judge.Operation> OPERATIONS = Map.ofEntries(
      change("mkdir", r -> require(r.fs().mkdirs(r.path()))),
      change("delete", r -> require(r.fs().delete(r.path(), true))),
      change("rename", Changes::rename),
      change("truncate", r -> r.fs().truncate(r.path(), r.number("length"))),
      change("symlink", r -> r.fs().createSymlink(new Path(r.text("target")), r.path(), true)),
      change("set_owner", r -> r.fs().setOwner(r.path(), r.text("owner"), r.text("group"))),
      change("set_mode", r -> r.fs().setPermission(r.path(), new FsPermission((short) r.number("mode")))),
      change("set_times", r -> r.fs().setTimes(r.path(), r.number("modified"), r.number("accessed"))),
      change("add_acl", r -> r.fs().modifyAclEntries(r.path(), AclEntry.parseAclSpec(r.text("spec"), true))),
      change("remove_acl", r -> r.fs().removeAcl(r.path())),
      change("set_xattr", r -> r.fs().setXAttr(r.path(), r.text("name"), r.bytes("value"))),
      change("remove_xattr", r -> r.fs().removeXAttr(r.path(), r.text("name"))),
      change("set_replication", r -> require(r.fs().setReplication(r.path(), (short) r.number("replication")))),
      change("set_quota", Changes::setQuota),
      change("set_erasure_policy", Changes::setErasurePolicy),
      change("add_erasure_policy", Changes::addErasurePolicy),
      change("snapshot", Changes::snapshot),
      change("delete_snapshot", r -> r.fs().deleteSnapshot(r.path(), r.text("name"))),
      change("safe_mode", r -> r.hdfs().setSafeMode(r.flag("on") ? SafeModeAction.ENTER : SafeModeAction.LEAVE)));

  private Changes() {}

  static Map.Entry<String, Judge.Operation> change(String name, Change change) {
    return Map.entry(name, request -> {
      change.apply(request);
      return null;
    });
  }

  private static void require(boolean succeeded) throws IOException {
    if (!succeeded) {
      throw new IOException("the file system answered false");
    }
  }

  private static void rename(Request request) throws IOException {
    Path to = new Path(request.text("to"));
    if (request.isLocal()) {
      require(request.fs().rename(request.path(), to));
    } else {
      request.hdfs().rename(request.path(), to, Rename.OVERWRITE);
    }
  }

  private static void setQuota(Request request) throws IOException {
    long none = HdfsConstants.QUOTA_RESET;
    request.hdfs().setQuota(request.path(), request.number("names", none), request.number("bytes", none));
  }

  private static void setErasurePolicy(Request request) throws IOException {
    request.hdfs().enableErasureCodingPolicy(request.text("policy"));
    request.hdfs().mkdirs(request.path());
    request.hdfs().setErasureCodingPolicy(request.path(), request.text("policy"));
  }

  private static void addErasurePolicy(Request request) throws IOException {
    ECSchema schema = new ECSchema(request.text("codec"), (int) request.number("data"), (int) request.number("parity"));
    ErasureCodingPolicy policy = new ErasureCodingPolicy(schema, (int) request.number("cell"));
    request.hdfs().addErasureCodingPolicies(new ErasureCodingPolicy[] {policy});
  }

  private static void snapshot(Request request) throws IOException {
    request.hdfs().allowSnapshot(request.path());
    request.hdfs().createSnapshot(request.path(), request.text("name"));
  }
}
