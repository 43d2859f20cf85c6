package judge;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/** Runs on Hadoop 1's jars, so it uses only what that release has. */
@SuppressWarnings("deprecation")
public final class OldClient {
  private final FileSystem fs;
  private final List<byte[]> reply = new ArrayList<>();

  private OldClient(FileSystem fs) {
    this.fs = fs;
  }

  public static void main(String[] args) throws IOException {
    FileSystem fs = FileSystem.get(new Configuration());
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      OldClient client = new OldClient(fs);
      StringBuilder answer = new StringBuilder("done");
      try {
        client.serve(Arrays.stream(line.split(",", -1)).map(Base64.getDecoder()::decode).toList());
        client.reply.forEach(field -> answer.append(',').append(Base64.getEncoder().encodeToString(field)));
        System.out.println(answer);
      } catch (IOException | ReflectiveOperationException error) {
        System.out.println(error.toString().replace('\n', ' '));
      }
    }
  }

  private void serve(List<byte[]> fields) throws IOException, ReflectiveOperationException {
    List<String> words = fields.stream().map(field -> new String(field, UTF_8)).toList();
    Path path = new Path(words.get(1));
    switch (words.get(0)) {
      case "write", "hold" -> {
        FSDataOutputStream file = fs.create(path, true, 65536, (short) 1, Long.parseLong(words.get(3)));
        file.write(fields.get(2));
        // The release that this is compiled against has no sync.
        FSDataOutputStream.class.getMethod(words.get(0).equals("hold") ? "sync" : "close").invoke(file);
      }
      case "mkdir" -> fs.mkdirs(path);
      case "delete" -> fs.delete(path, true);
      case "set" -> {
        if (!words.get(2).isEmpty()) {
          fs.setOwner(path, words.get(2), words.get(3));
        }
        fs.setPermission(path, new FsPermission(Short.parseShort(words.get(4))));
        if (!fs.getFileStatus(path).isDir()) {
          fs.setTimes(path, Long.parseLong(words.get(5)), -1);
        }
      }
      default -> {
        if (fs.exists(path)) {
          describe("", fs.getFileStatus(path));
        }
      }
    }
  }

  private void describe(String name, FileStatus status) throws IOException {
    add(name, status.isDir());
    try (InputStream file = status.isDir() ? InputStream.nullInputStream() : fs.open(status.getPath())) {
      reply.add(file.readAllBytes());
    }
    add(status.getOwner(), status.getGroup(), status.getPermission().toShort(), status.getModificationTime());
    for (FileStatus child : status.isDir() ? fs.listStatus(status.getPath()) : new FileStatus[0]) {
      describe((name.isEmpty() ? "" : name + "/") + child.getPath().getName(), child);
    }
  }

  private void add(Object... fields) {
    Arrays.stream(fields).forEach(field -> reply.add(field.toString().getBytes(UTF_8)));
  }
}
