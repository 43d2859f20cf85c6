package judge;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/** Describes a local tree. Hadoop's own local file system follows links, and starts a process for each mode. */
final class LocalTree {
  private LocalTree() {}

  static Map<String, Entry> describe(Request request) throws IOException {
    Path root = Path.of(request.path().toUri().getPath());
    Map<String, Entry> entries = new HashMap<>();
    try (Stream<Path> paths = Files.walk(root)) {
      for (Path path : paths.toList()) {
        entries.put(root.relativize(path).toString(), examine(path, request.flag("deep")));
      }
    }
    return entries;
  }

  private static Entry examine(Path path, boolean deep) throws IOException {
    PosixFileAttributes status = Files.readAttributes(path, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
    Entry entry = new Entry();
    entry.mode = (int) Files.getAttribute(path, "unix:mode", LinkOption.NOFOLLOW_LINKS) & 07777;
    entry.owner = status.owner().getName();
    entry.group = status.group().getName();
    entry.modified = status.lastModifiedTime().toMillis();
    entry.accessed = status.lastAccessTime().toMillis();
    if (status.isRegularFile()) {
      entry.kind = "file";
      entry.length = status.size();
      if (deep) {
        entry.read(Files.newInputStream(path));
      }
    } else if (status.isSymbolicLink()) {
      entry.kind = "symlink";
      entry.linkTarget = Files.readSymbolicLink(path).toString();
    } else {
      entry.kind = status.isDirectory() ? "directory" : "special";
    }
    return entry;
  }
}
