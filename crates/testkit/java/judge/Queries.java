package judge;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.tools.CopyListingFileStatus;

/** Operations that only look. */
final class Queries {
  static final Map<String, Judge.Operation> OPERATIONS = Map.of(
      "describe", request -> request.isLocal() ? LocalTree.describe(request) : HdfsTree.describe(request),
      "fingerprint", Fingerprint::of,
      "exists", request -> request.fs().exists(request.path()),
      "read", Queries::read,
      "copy_listing", Queries::copyListing,
      "can_read", Queries::canRead,
      "block_ids", Queries::blockIds);

  private Queries() {}

  private static byte[] read(Request request) throws IOException {
    try (InputStream in = request.fs().open(request.path())) {
      return in.readAllBytes();
    }
  }

  private static List<Map<String, Object>> copyListing(Request request) throws IOException {
    List<Map<String, Object>> records = new ArrayList<>();
    try (var reader = new SequenceFile.Reader(request.conf(), SequenceFile.Reader.file(request.path()))) {
      Text key = new Text();
      for (CopyListingFileStatus file = new CopyListingFileStatus(); reader.next(key, file); ) {
        records.add(Map.of(
            "key", key.toString(),
            "uri", file.getPath().toString(),
            "length", file.getLen(),
            "is_directory", file.isDirectory(),
            "mode", file.getPermission().toShort(),
            "owner", file.getOwner(),
            "group", file.getGroup(),
            "modified", file.getModificationTime()));
      }
    }
    return records;
  }

  private static boolean canRead(Request request) throws IOException {
    try {
      request.hdfs().access(request.path(), FsAction.READ);
      return true;
    } catch (AccessControlException refused) {
      return false;
    }
  }

  private static List<Long> blockIds(Request request) throws IOException {
    var blocks = request.hdfs().getClient().getLocatedBlocks(request.path().toUri().getPath(), 0, Long.MAX_VALUE);
    return blocks.getLocatedBlocks().stream().map(block -> block.getBlock().getBlockId()).toList();
  }
}
