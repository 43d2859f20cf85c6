package hbase;

import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.mapreduce.Export;
import org.apache.hadoop.hbase.mapreduce.Import;
import org.apache.hadoop.util.ToolRunner;

/** Runs HBase's two Exports and its Import inside this JVM. */
final class Exports {
  static final Map<String, HBaseJudge.Operation> OPERATIONS = Map.of(
      "export_by_mapreduce", Exports::byMapReduce,
      "export_by_coprocessor", Exports::byCoprocessor,
      "import", call -> ToolRunner.run(conf(call), new Import(), new String[] {call.text("table"), call.text("url")}));

  private Exports() {}

  private static Configuration conf(Call call) {
    Configuration conf = HBaseConfiguration.create();
    conf.set("fs.defaultFS", "file:///");
    conf.set("mapreduce.jobtracker.staging.root.dir", System.getProperty("java.io.tmpdir") + "/staging");
    conf.setInt("mapreduce.client.completion.pollinterval", 50);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 50);
    conf.setInt("hbase.client.scanner.timeout.period", 120_000);
    conf.setInt("hbase.client.retries.number", 3);
    if (call.args().hasNonNull("compression")) {
      conf.setBoolean("mapreduce.output.fileoutputformat.compress", true);
      conf.set("mapreduce.output.fileoutputformat.compress.type", call.args().get("compression").get(0).asText());
      String codec = "org.apache.hadoop.io.compress." + call.args().get("compression").get(1).asText();
      conf.set("mapreduce.output.fileoutputformat.compress.codec", codec);
    }
    return conf;
  }

  private static Object byMapReduce(Call call) throws Exception {
    Configuration conf = conf(call);
    conf.set("hbase.mapreduce.include.deleted.rows", call.text("raw"));
    String[] args = {call.text("table"), call.text("url"), "" + Integer.MAX_VALUE, call.text("from"), call.text("to")};
    return ToolRunner.run(conf, new Export(), args);
  }

  private static Object byCoprocessor(Call call) throws Exception {
    try {
      org.apache.hadoop.hbase.coprocessor.Export.run(conf(call), call.table(), call.scan(), new Path(call.text("url")));
    } catch (Throwable failure) {
      throw new IllegalStateException(failure);
    }
    return 0;
  }
}
