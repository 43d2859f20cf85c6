package judge;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.security.AccessControlException;

/** Operations that only look. */
final class Queries {
  static final Map<String, Judge.Operation> OPERATIONS = Map.of(
      "describe", request -> request.isLocal() ? LocalTree.describe(request) : HdfsTree.describe(request),
      "fingerprint", Fingerprint::of,
      "exists", request -> request.fs().exists(request.path()),
      "read", Queries::read,
      "can_read", Queries::canRead,
      "block_ids", Queries::blockIds);

  private Queries() {}

  private static byte[] read(Request request) throws IOException {
    try (InputStream in = request.fs().open(request.path())) {
      return in.readAllBytes();
    }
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
