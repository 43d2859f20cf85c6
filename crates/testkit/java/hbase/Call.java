package hbase;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.Scan;
import org.apache.hadoop.hbase.util.Bytes;

/** A request's arguments. Bytes are written as HBase's shell writes them. */
record Call(Connection connection, JsonNode args) {
  static byte[] bytes(JsonNode text) {
    return Bytes.toBytesBinary(text.asText());
  }

  TableName table() {
    return TableName.valueOf(text("table"));
  }

  String text(String name) {
    return args.get(name).asText();
  }

  long number(String name) {
    return args.get(name).asLong();
  }

  Admin admin() throws IOException {
    return connection.getAdmin();
  }

  /** Of all versions. */
  Scan scan() throws IOException {
    Scan scan = new Scan().readAllVersions().setRaw(args.get("raw").asBoolean()).setCacheBlocks(false);
    return scan.setTimeRange(number("from"), number("to"));
  }
}
