package judge;

import java.io.IOException;
import java.io.OutputStream;
import java.util.EnumSet;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.crypto.CryptoProtocolVersion;
import org.apache.hadoop.fs.CreateFlag;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Options.ChecksumOpt;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DFSClient;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.HdfsFileStatus;
import org.apache.hadoop.io.EnumSetWritable;
import org.apache.hadoop.util.DataChecksum;

/** Operations that write files' bytes. */
final class Writes {
  static final Map<String, Judge.Operation> OPERATIONS = Map.of(
      "write", Writes::write,
      "append", Writes::append,
      "open", Writes::open,
      "add", Writes::add,
      "close", Writes::close);

  private static final int BUFFER = 1 << 16;
  private static final EnumSet<CreateFlag> REPLACE = EnumSet.of(CreateFlag.CREATE, CreateFlag.OVERWRITE);
  private static final Map<Long, FSDataOutputStream> OPEN_FILES = new ConcurrentHashMap<>();
  private static final AtomicLong HANDLES = new AtomicLong();

  private Writes() {}

  private static Object write(Request request) throws Exception {
    Parallel.forEach(request.args().get("files"), args -> {
      Request file = request.with(args);
      if (file.number("length", -1) == 0 && !file.isLocal()) {
        createEmpty(file);
        return;
      }
      try (OutputStream out = create(file)) {
        fill(out, file);
      }
    });
    return null;
  }

  /** The client's own two calls, without the thread that it starts for each stream. */
  private static void createEmpty(Request file) throws IOException {
    DistributedFileSystem fs = file.hdfs();
    DFSClient client = fs.getClient();
    String path = file.path().toUri().getPath();
    HdfsFileStatus created = client.getNamenode().create(
        path,
        FsPermission.getFileDefault().applyUMask(client.getConf().getUMask()),
        client.getClientName(),
        new EnumSetWritable<>(REPLACE),
        true,
        (short) file.number("replication", fs.getDefaultReplication()),
        file.number("block_size", fs.getDefaultBlockSize()),
        CryptoProtocolVersion.supported(),
        null,
        null);
    client.getNamenode().complete(path, client.getClientName(), null, created.getFileId());
  }

  private static Object append(Request request) throws IOException {
    try (OutputStream out = request.fs().append(request.path())) {
      fill(out, request);
    }
    return null;
  }

  private static long open(Request request) throws IOException {
    FSDataOutputStream out = request.has("append") ? request.fs().append(request.path()) : create(request);
    fill(out, request);
    out.hflush();
    long handle = HANDLES.incrementAndGet();
    OPEN_FILES.put(handle, out);
    return handle;
  }

  private static Object add(Request request) throws IOException {
    FSDataOutputStream out = OPEN_FILES.get(request.number("handle"));
    fill(out, request);
    out.hflush();
    return null;
  }

  private static Object close(Request request) throws IOException {
    OPEN_FILES.remove(request.number("handle")).close();
    return null;
  }

  private static FSDataOutputStream create(Request file) throws IOException {
    FileSystem fs = file.fs();
    Path path = file.path();
    if (file.isLocal()) {
      return fs.create(path);
    }
    ChecksumOpt checksum = file.has("checksum_type")
        ? new ChecksumOpt(DataChecksum.Type.valueOf(file.text("checksum_type")), (int) file.number("chunk_size"))
        : null;
    return fs.create(
        path,
        FsPermission.getFileDefault(),
        REPLACE,
        BUFFER,
        (short) file.number("replication", fs.getDefaultReplication(path)),
        file.number("block_size", fs.getDefaultBlockSize(path)),
        null,
        checksum);
  }

  private static void fill(OutputStream out, Request content) throws IOException {
    if (content.has("bytes")) {
      out.write(content.bytes("bytes"));
      return;
    }
    SplittableRandom random = new SplittableRandom(content.number("seed"));
    long length = content.number("length");
    byte[] buffer = new byte[(int) Math.min(length, BUFFER)];
    for (long left = length; left > 0; left -= buffer.length) {
      random.nextBytes(buffer);
      out.write(buffer, 0, (int) Math.min(left, buffer.length));
    }
  }
}
