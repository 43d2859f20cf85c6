package hbase;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.ArrayBackedTag;
import org.apache.hadoop.hbase.Cell;
import org.apache.hadoop.hbase.CellComparator;
import org.apache.hadoop.hbase.CellUtil;
import org.apache.hadoop.hbase.KeyValue;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.Tag;
import org.apache.hadoop.hbase.TagType;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CompactType;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.Result;
import org.apache.hadoop.hbase.client.ResultScanner;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.client.SnapshotDescription;
import org.apache.hadoop.hbase.client.Table;
import org.apache.hadoop.hbase.io.compress.Compression;
import org.apache.hadoop.hbase.io.encoding.DataBlockEncoding;
import org.apache.hadoop.hbase.io.hfile.HFile;
import org.apache.hadoop.hbase.io.hfile.HFileContextBuilder;
import org.apache.hadoop.hbase.util.Bytes;

/** What applications and operators do around a backup or a migration. */
final class Operations {
  static final Map<String, HBaseJudge.Operation> OPERATIONS = Map.of(
      "rows", Operations::rows,
      "try_put", Operations::tryPut,
      "bulk_load", Operations::bulkLoad,
      "snapshots", call -> call.admin().listSnapshots().stream().map(SnapshotDescription::getName).toList(),
      "operate", Operations::operate);

  private static final byte[] FAMILY = Bytes.toBytes("f");

  private Operations() {}

  private static Object rows(Call call) throws Exception {
    Map<String, List<String>> rows = new TreeMap<>();
    try (Table table = call.connection().getTable(call.table());
        ResultScanner results = table.getScanner(new Scan().readAllVersions())) {
      for (Result result : results) {
        List<String> cells = rows.computeIfAbsent(Bytes.toStringBinary(result.getRow()), row -> new ArrayList<>());
        for (Cell cell : result.rawCells()) {
          cells.add(Bytes.toString(CellUtil.cloneFamily(cell)) + ":" + Bytes.toString(CellUtil.cloneQualifier(cell)) + " "
              + cell.getTimestamp() + " " + Bytes.toStringBinary(CellUtil.cloneValue(cell)));
        }
      }
    }
    return rows;
  }

  /** Whether it was acknowledged. */
  private static Object tryPut(Call call) {
    Put put = new Put(Call.bytes(call.args().get("row"))).addColumn(FAMILY, FAMILY, FAMILY);
    try (Table table = call.connection().getTable(call.table())) {
      table.put(put.setDurability(call.args().get("logged").asBoolean() ? Durability.SYNC_WAL : Durability.SKIP_WAL));
      return true;
    } catch (IOException refused) {
      return false;
    }
  }

  @SuppressWarnings("deprecation") // 2.1 has no other loader.
  private static Object bulkLoad(Call call) throws Exception {
    Configuration conf = call.connection().getConfiguration();
    Path directory = new Path(new Path(conf.get("hbase.rootdir")).getParent(), "bulk-" + UUID.randomUUID());
    var context = new HFileContextBuilder().withBlockSize(1024)
        .withDataBlockEncoding(DataBlockEncoding.valueOf(call.text("encoding")))
        .withCompression(Compression.Algorithm.valueOf(call.text("codec")))
        .withIncludesTags(!call.text("tags").equals("none")).withCompressTags(call.text("tags").equals("compressed"))
        .withIncludesMvcc(!call.text("tags").equals("none"));
    try (HFile.Writer writer = HFile.getWriterFactoryNoCache(conf)
        .withPath(directory.getFileSystem(conf), new Path(directory, "f/0a")).withFileContext(context.build()).create()) {
      // Their noise is added only as they are written, so that they need not fit in memory.
      List<Map.Entry<Cell, JsonNode>> cells = new ArrayList<>();
      for (JsonNode described : call.args().get("cells")) {
        cells.add(Map.entry(storedCell(described.<ObjectNode>deepCopy().put("noise", 0)), described));
      }
      cells.sort(Map.Entry.comparingByKey(CellComparator.getInstance()));
      for (var cell : cells) {
        writer.append(storedCell(cell.getValue()));
      }
    }
    try (Table table = call.connection().getTable(call.table());
        var locator = call.connection().getRegionLocator(call.table())) {
      new org.apache.hadoop.hbase.tool.LoadIncrementalHFiles(conf).doBulkLoad(directory, call.admin(), table, locator);
    }
    return true;
  }

  private static Cell storedCell(JsonNode described) {
    Cell cell = Cells.mutation(described).getFamilyCellMap().firstEntry().getValue().get(0);
    List<Tag> tags = described.hasNonNull("ttl")
        ? List.of(new ArrayBackedTag(TagType.TTL_TAG_TYPE, Bytes.toBytes(described.get("ttl").asLong())))
        : List.of();
    return new KeyValue(CellUtil.cloneRow(cell), CellUtil.cloneFamily(cell), CellUtil.cloneQualifier(cell),
        cell.getTimestamp(), KeyValue.Type.codeToType(cell.getType().getCode()), CellUtil.cloneValue(cell), tags);
  }

  private static Object operate(Call call) throws Exception {
    switch (call.text("how")) {
      case "truncate" -> {
        call.admin().disableTable(call.table());
        call.admin().truncateTable(call.table(), true);
      }
      case "snapshot" -> call.admin().snapshot(call.text("snapshot"), call.table());
      case "clone" -> call.admin().cloneSnapshot(call.text("snapshot"), call.table());
      case "truncate_region" -> { // 2.1 has no such method.
        byte[] region = call.admin().getRegions(call.table()).get(0).getRegionName();
        Admin.class.getMethod("truncateRegion", byte[].class).invoke(call.admin(), (Object) region);
      }
      case "compact_mob" -> call.admin().majorCompact(call.table(), CompactType.MOB);
      case "shut_down" -> call.admin().shutdown();
      case "roll" -> {
        for (ServerName server : call.admin().getClusterMetrics().getLiveServerMetrics().keySet()) {
          call.admin().rollWALWriter(server);
        }
      }
      default -> throw new IllegalArgumentException(call.text("how"));
    }
    return true;
  }
}
