package judge;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;

/** Describes a tree on HDFS. */
final class HdfsTree {
  private final DistributedFileSystem fs;
  private final Map<String, Entry> entries = new HashMap<>();
  private final Map<String, FileStatus> statuses = new HashMap<>();

  private HdfsTree(DistributedFileSystem fs) {
    this.fs = fs;
  }

  static Map<String, Entry> describe(Request request) throws Exception {
    HdfsTree tree = new HdfsTree(request.hdfs());
    tree.list("", tree.fs.getFileLinkStatus(request.path()));
    if (request.flag("deep")) {
      Parallel.forEach(tree.entries.keySet(), tree::examine);
    }
    return tree.entries;
  }

  private void list(String name, FileStatus status) throws IOException {
    FileStatus[] children;
    try {
      children = status.isDirectory() ? fs.listStatus(status.getPath()) : new FileStatus[0];
    } catch (FileNotFoundException gone) {
      // A rename that a paused client had already sent can land in the middle of a walk.
      return;
    }
    statuses.put(name, status);
    entries.put(name, fromListing(status));
    for (FileStatus child : children) {
      list((name.isEmpty() ? "" : name + "/") + child.getPath().getName(), child);
    }
  }

  private static Entry fromListing(FileStatus status) throws IOException {
    Entry entry = new Entry();
    entry.kind = status.isSymlink() ? "symlink" : status.isDirectory() ? "directory" : "file";
    entry.linkTarget = status.isSymlink() ? status.getSymlink().toUri().getPath() : null;
    entry.length = status.getLen();
    entry.mode = status.getPermission().toShort();
    entry.owner = status.getOwner();
    entry.group = status.getGroup();
    entry.modified = status.getModificationTime();
    entry.accessed = status.getAccessTime();
    entry.blockSize = status.getBlockSize();
    entry.replication = status.getReplication();
    entry.encrypted = status.isEncrypted();
    if (status instanceof HdfsFileStatus hdfs && hdfs.getErasureCodingPolicy() != null) {
      entry.erasurePolicy = hdfs.getErasureCodingPolicy().getName();
    }
    return entry;
  }

  private void examine(String name) throws IOException {
    FileStatus status = statuses.get(name);
    if (status.isSymlink()) {
      return;
    }
    Entry entry = entries.get(name);
    Path path = status.getPath();
    if (status.hasAcl()) {
      entry.acl = fs.getAclStatus(path).getEntries().stream().map(Object::toString).toList();
    }
    fs.getXAttrs(path).forEach((key, value) -> entry.xattrs.put(key, unsigned(value)));
    if (status.isFile()) {
      entry.open = !fs.isFileClosed(path);
      entry.read(fs.open(path));
      if (!entry.open) {
        entry.checksum = fs.getFileChecksum(path).toString();
      }
    }
  }

  private static int[] unsigned(byte[] bytes) {
    return bytes == null ? new int[0] : IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xff).toArray();
  }
}
