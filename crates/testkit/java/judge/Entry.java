package judge;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.CRC32;
import java.util.zip.CRC32C;

/** What is known of one name in a tree. The fields are those of the Rust type of the same name. */
public final class Entry {
  public String kind;
  public long length;
  public String digest;
  public String linkTarget;
  public String checksum;
  public int mode;
  public String owner;
  public String group;
  public long modified;
  public long accessed;
  public long blockSize;
  public int replication;
  public List<String> acl = List.of();
  public Map<String, int[]> xattrs = new TreeMap<>();
  public boolean open;
  public String erasurePolicy;
  public boolean encrypted;

  Entry() {}

  /** Sets the length and digest from the bytes themselves, and closes the stream. */
  void read(InputStream bytes) throws IOException {
    // Two CRCs make 64 bits, and unlike a cryptographic hash they are fast without the optimizing compiler.
    CRC32 first = new CRC32();
    CRC32C second = new CRC32C();
    byte[] buffer = new byte[1 << 16];
    length = 0;
    try (bytes) {
      for (int count; (count = bytes.read(buffer)) >= 0; length += count) {
        first.update(buffer, 0, count);
        second.update(buffer, 0, count);
      }
    }
    digest = String.format("%08x%08x", first.getValue(), second.getValue());
  }
}
