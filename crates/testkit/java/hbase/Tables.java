package hbase;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.hbase.HRegionLocation;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.NamespaceExistException;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptor;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;
import org.apache.hadoop.hbase.security.access.AccessControlClient;
import org.apache.hadoop.hbase.security.access.Permission;
import org.apache.hadoop.hbase.util.Bytes;

/** Makes and describes tables, and moves their regions about. */
final class Tables {
  static final Map<String, HBaseJudge.Operation> OPERATIONS = Map.of(
      "create", Tables::create,
      "drop", Tables::drop,
      "families", Tables::families,
      "tables", call -> List.of(call.admin().listTableNames()).stream().map(TableName::getNameAsString).toList(),
      "regions", call -> regions(call).stream().map(it -> Bytes.toStringBinary(it.getStartKey())).toList(),
      "rearrange", Tables::rearrange,
      "evict", call -> call.admin().clearBlockCache(call.table()).getEvictedBlocks(),
      "grant", Tables::grant);

  private Tables() {}

  private static Object create(Call call) throws Exception {
    try {
      if (!call.table().getNamespaceAsString().equals("default")) {
        call.admin().createNamespace(NamespaceDescriptor.create(call.table().getNamespaceAsString()).build());
      }
    } catch (NamespaceExistException there) {
      // Another test has made it.
    }
    TableDescriptorBuilder table = TableDescriptorBuilder.newBuilder(call.table());
    call.args().get("attributes").forEach(pair -> table.setValue(pair.get(0).asText(), pair.get(1).asText()));
    call.args().get("families").forEach(described -> {
      var family = ColumnFamilyDescriptorBuilder.newBuilder(Call.bytes(described.get(0)));
      described.get(1).forEach(pair -> family.setValue(pair.get(0).asText(), pair.get(1).asText()));
      table.setColumnFamily(family.build());
    });
    List<byte[]> splits = new ArrayList<>();
    call.args().get("splits").forEach(row -> splits.add(Call.bytes(row)));
    call.admin().createTable(table.build(), splits.isEmpty() ? null : splits.toArray(byte[][]::new));
    return true;
  }

  private static Object drop(Call call) throws Exception {
    call.admin().disableTable(call.table());
    call.admin().deleteTable(call.table());
    return true;
  }

  private static Object families(Call call) throws Exception {
    Map<String, Map<String, String>> families = new TreeMap<>();
    for (ColumnFamilyDescriptor family : call.admin().getDescriptor(call.table()).getColumnFamilies()) {
      Map<String, String> attributes = families.computeIfAbsent(family.getNameAsString(), name -> new TreeMap<>());
      family.getValues().forEach((name, value) -> attributes.put(name.toString(), value.toString()));
    }
    return families;
  }

  private static List<HRegionLocation> locations(Call call) throws Exception {
    try (var locator = call.connection().getRegionLocator(call.table())) {
      return locator.getAllRegionLocations().stream().filter(it -> !it.getRegion().isSplit()).toList();
    }
  }

  private static List<RegionInfo> regions(Call call) throws Exception {
    return locations(call).stream().map(HRegionLocation::getRegion).toList();
  }

  @SuppressWarnings("deprecation") // 2.1 has no other way to move or to merge.
  private static Object rearrange(Call call) throws Exception {
    Admin admin = call.admin();
    List<HRegionLocation> before = locations(call);
    switch (call.text("how")) {
      case "flush" -> admin.flush(call.table());
      case "lift" -> {
        var family = admin.getDescriptor(call.table()).getColumnFamily(Bytes.toBytes("f"));
        admin.modifyColumnFamily(
            call.table(), ColumnFamilyDescriptorBuilder.newBuilder(family).setTimeToLive(Integer.MAX_VALUE).build());
      }
      case "disable" -> admin.disableTable(call.table());
      case "compact" -> {
        admin.flush(call.table());
        long asked = System.currentTimeMillis();
        admin.majorCompact(call.table());
        Thread.sleep(500);
        await(() -> admin.getCompactionState(call.table()).name().equals("NONE")
            && admin.getLastMajorCompactionTimestamp(call.table()) >= asked);
      }
      case "split" -> {
        admin.split(call.table(), Call.bytes(call.args().get("row")));
        await(() -> regions(call).size() > before.size() && admin.isTableAvailable(call.table()));
      }
      case "merge" -> {
        byte[][] last = {name(before.get(before.size() - 2)), name(before.get(before.size() - 1))};
        admin.mergeRegionsAsync(last, false).get();
      }
      case "move" -> {
        for (HRegionLocation region : before) {
          var servers = admin.getClusterMetrics().getLiveServerMetrics().keySet().stream();
          ServerName other = servers.filter(it -> !it.equals(region.getServerName())).findAny().orElseThrow();
          admin.move(name(region), Bytes.toBytes(other.getServerName()));
        }
      }
      default -> throw new IllegalArgumentException(call.text("how"));
    }
    return true;
  }

  private static byte[] name(HRegionLocation location) {
    return location.getRegion().getEncodedNameAsBytes();
  }

  private static void await(Callable<Boolean> isDone) throws Exception {
    for (int tries = 0; !isDone.call(); tries++) {
      if (tries == 1200) {
        throw new TimeoutException();
      }
      Thread.sleep(100);
    }
  }

  private static Object grant(Call call) throws Exception {
    await(() -> call.admin().isTableAvailable(AccessControlClient.ACL_TABLE_NAME));
    byte[] family = call.args().hasNonNull("family") ? Call.bytes(call.args().get("family")) : null;
    try {
      AccessControlClient.grant(
          call.connection(), call.table(), call.text("user"), family, null, Permission.Action.valueOf(call.text("right")));
    } catch (Throwable failure) {
      throw new IllegalStateException(failure);
    }
    return true;
  }
}
