package hbase;

import com.fasterxml.jackson.databind.JsonNode;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.client.BufferedMutator;
import org.apache.hadoop.hbase.client.Delete;
import org.apache.hadoop.hbase.client.Mutation;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.util.Bytes;

/** Writes cells, and says which a table has. */
final class Cells {
  static final Map<String, HBaseJudge.Operation> OPERATIONS =
      Map.of("write", Cells::write, "load", Cells::load, "read", Cells::read);

  private static final int MOST_SHOWN = 200;
  private static final String[] UNITS = {"celsius", "kilopascal", "percent", "volt", "rpm", "litres_a_minute"};

  private Cells() {}

  private static Object write(Call call) throws Exception {
    try (BufferedMutator mutator = call.connection().getBufferedMutator(call.table())) {
      for (JsonNode cell : call.args().get("cells")) {
        mutator.mutate(mutation(cell));
      }
    }
    return true;
  }

  static Mutation mutation(JsonNode cell) {
    byte[] row = Call.bytes(cell.get("row"));
    byte[] family = Call.bytes(cell.get("family"));
    byte[] qualifier = Call.bytes(cell.get("qualifier"));
    long time = cell.get("time").asLong();
    byte[] noise = new byte[cell.get("noise").asInt()];
    new Random(time).nextBytes(noise);
    return switch (cell.get("kind").asText()) {
      case "Version" -> new Delete(row).addColumn(family, qualifier, time);
      case "Column" -> new Delete(row).addColumns(family, qualifier, time);
      case "FamilyVersion" -> new Delete(row).addFamilyVersion(family, time);
      case "Family" -> new Delete(row).addFamily(family, time);
      default -> {
        Put put = new Put(row).addColumn(family, qualifier, time, Bytes.add(Call.bytes(cell.get("value")), noise));
        yield cell.hasNonNull("ttl") ? put.setTTL(cell.get("ttl").asLong()) : put;
      }
    };
  }

  /** Rows of five cells and about 1 KB in the family f, whose keys say nothing of their evenly spread times. */
  private static Object load(Call call) throws Exception {
    long rows = call.number("rows");
    byte[] family = Bytes.toBytes("f");
    try (BufferedMutator mutator = call.connection().getBufferedMutator(call.table())) {
      for (long n = 0; n < rows; n++) {
        long time = call.number("from") + (call.number("to") - call.number("from")) * n / rows;
        SplittableRandom random = new SplittableRandom(time + n);
        Put put = new Put(Bytes.toBytes(HexFormat.of().toHexDigits(random.nextLong())), time);
        put.addColumn(family, Bytes.toBytes("device"), Bytes.toBytes("plant-7/line-" + random.nextInt(4000)));
        put.addColumn(family, Bytes.toBytes("firmware"), Bytes.toBytes("4." + random.nextInt(12) + ".0-stable"));
        put.addColumn(family, Bytes.toBytes("readings"), Bytes.toBytes(readings(random)));
        put.addColumn(family, Bytes.toBytes("sequence"), Bytes.toBytes(n));
        put.addColumn(family, Bytes.toBytes("trace"), Bytes.toBytes(Long.toHexString(random.nextLong())));
        mutator.mutate(put);
      }
    }
    return true;
  }

  private static String readings(SplittableRandom random) {
    List<String> readings = new ArrayList<>();
    for (int left = 5 + random.nextInt(6); left > 0; left--) {
      readings.add("{\"sensor\":\"s" + random.nextInt(100_000) + "\",\"unit\":\"" + UNITS[random.nextInt(UNITS.length)]
          + "\",\"value\":" + random.nextInt(10_000_000) / 1000.0 + ",\"calibrated\":" + random.nextBoolean()
          + ",\"quality\":\"good\"}");
    }
    return readings.toString();
  }

  /** How many cells there are, a digest of all that they have, and the first of them in words. */
  private static Object read(Call call) throws Exception {
    MessageDigest digest = MessageDigest.getInstance("SHA-256");
    List<String> first = new ArrayList<>();
    long count = 0;
    try (Table table = call.connection().getTable(call.table()); ResultScanner rows = table.getScanner(call.scan())) {
      for (Result row : rows) {
        for (Cell cell : row.rawCells()) {
          byte[] value = CellUtil.cloneValue(cell);
          String words = words(cell) + " " + Bytes.toStringBinary(value, 0, Math.min(value.length, 20));
          digest.update(Bytes.toBytes(words + "\n" + value.length + "\n"));
          digest.update(value);
          if (count++ < MOST_SHOWN) {
            first.add(words.strip());
          }
        }
      }
    }
    return Map.of("count", count, "digest", HexFormat.of().formatHex(digest.digest()), "first", first);
  }

  @SuppressWarnings("deprecation") // No other call gives a client the tags.
  private static String words(Cell cell) {
    String tags = Bytes.toStringBinary(cell.getTagsArray(), cell.getTagsOffset(), cell.getTagsLength());
    return Bytes.toStringBinary(CellUtil.cloneRow(cell)) + " " + Bytes.toStringBinary(CellUtil.cloneFamily(cell)) + ":"
        + Bytes.toStringBinary(CellUtil.cloneQualifier(cell)) + " " + cell.getTimestamp() + " " + cell.getType()
        + (tags.isEmpty() ? "" : " [" + tags + "]");
  }
}
