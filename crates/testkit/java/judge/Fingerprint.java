package judge;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.LongAdder;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Sums a hash of each name in a tree with its bytes. A sum needs no order, and so no memory of the tree. */
final class Fingerprint {
  private static final int BATCH = 1000;

  private final FileSystem fs;
  private final List<Map.Entry<String, Path>> unread = new ArrayList<>();
  private final LongAdder names = new LongAdder();
  private final LongAdder sum = new LongAdder();

  private Fingerprint(FileSystem fs) {
    this.fs = fs;
  }

  static String of(Request request) throws Exception {
    Fingerprint fingerprint = new Fingerprint(request.fs());
    fingerprint.visit("", fingerprint.fs.getFileStatus(request.path()));
    fingerprint.readFiles();
    return String.format("%d names, hash %016x", fingerprint.names.sum(), fingerprint.sum.sum());
  }

  private void visit(String name, FileStatus status) throws Exception {
    if (status.isDirectory()) {
      add(name, "directory");
      for (var children = fs.listStatusIterator(status.getPath()); children.hasNext(); ) {
        FileStatus child = children.next();
        visit(name + "/" + child.getPath().getName(), child);
      }
    } else if (status.getLen() == 0) {
      add(name, "empty");
    } else {
      unread.add(Map.entry(name, status.getPath()));
      if (unread.size() == BATCH) {
        readFiles();
      }
    }
  }

  private void readFiles() throws Exception {
    Parallel.forEach(unread, file -> add(file.getKey(), digest(file.getValue())));
    unread.clear();
  }

  private String digest(Path path) throws IOException {
    Entry entry = new Entry();
    entry.read(fs.open(path));
    return entry.length + " " + entry.digest;
  }

  private void add(String name, String content) {
    names.increment();
    sum.add(UUID.nameUUIDFromBytes((name + ":" + content).getBytes(StandardCharsets.UTF_8)).getMostSignificantBits());
  }
}
