package hbase;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.Map;
import judge.Server;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.codec.KeyValueCodecWithTags;

/** HBase's own client, for the cluster on the class path. It is compiled for each release. */
public final class HBaseJudge {
  /** One thing that the judge can do with a table. Its result is sent as JSON. */
  interface Operation {
    Object run(Call call) throws Exception;
  }

  private HBaseJudge() {}

  public static void main(String[] args) throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    Configuration conf = HBaseConfiguration.create();
    conf.set("hbase.client.rpc.codec", KeyValueCodecWithTags.class.getName());
    conf.setInt("hbase.client.pause", 50);
    conf.setInt("hbase.client.retries.number", 40);
    conf.setInt("hbase.client.scanner.timeout.period", 120_000);
    Connection connection = ConnectionFactory.createConnection(conf);
    Map<String, Operation> operations = new HashMap<>(Tables.OPERATIONS);
    operations.putAll(Cells.OPERATIONS);
    operations.putAll(Exports.OPERATIONS);
    operations.putAll(Operations.OPERATIONS);
    Server.Handler handler = (JsonNode message) ->
        operations.get(message.get("op").asText()).run(new Call(connection, message.get("args")));
    new Server(new ObjectMapper(), replies, handler).run();
  }
}
