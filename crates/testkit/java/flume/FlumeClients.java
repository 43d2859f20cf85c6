package flume;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;
import judge.Server;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.flume.Event;
import org.apache.flume.EventDeliveryException;
import org.apache.flume.FlumeException;
import org.apache.flume.api.RpcClient;
import org.apache.flume.api.RpcClientFactory;
import org.apache.flume.clients.log4jappender.Log4jAppender;
import org.apache.flume.event.EventBuilder;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;

/** Sends numbered events with Flume's own clients, and reads Avro files with Avro's own reader. */
public final class FlumeClients {
  private FlumeClients() {}

  public static void main(String[] args) throws Exception {
    var server = new Server(new ObjectMapper(), System.out, FlumeClients::handle);
    System.setOut(System.err);
    server.run();
  }

  private static Object handle(JsonNode request) throws Exception {
    return switch (request.get("op").asText()) {
      case "send" -> send(request);
      case "log" -> log(request);
      default -> readAvro(new File(request.get("file").asText()));
    };
  }

  /** Each connection ends at its first failure, and repeats nothing. Returns the batches that were acknowledged. */
  private static List<long[]> send(JsonNode request) throws InterruptedException {
    var next = new AtomicLong(request.get("first").asLong());
    List<long[]> acknowledged = Collections.synchronizedList(new ArrayList<>());
    var senders = new ArrayList<Thread>();
    for (int n = 0; n < request.get("connections").asInt(); n++) {
      senders.add(new Thread(() -> sendOnOneConnection(request, next, acknowledged)));
      senders.get(n).start();
    }
    for (Thread sender : senders) {
      sender.join();
    }
    return acknowledged;
  }

  private static void sendOnOneConnection(JsonNode request, AtomicLong next, List<long[]> acknowledged) {
    var settings = new Properties();
    int size = request.get("batch").asInt();
    settings.putAll(Map.of("hosts", "h", "hosts.h", request.get("address").asText(), "batch-size", "" + size));
    settings.putAll(texts(request.get("client")));
    long end = request.get("end").asLong();
    try {
      RpcClient client = RpcClientFactory.getInstance(settings);
      try {
        for (long first; (first = next.getAndAdd(size)) < end; ) {
          List<Event> batch = batch(request, first, Math.min(first + size, end));
          if (size == 1) {
            client.append(batch.get(0));
          } else {
            client.appendBatch(batch);
          }
          acknowledged.add(new long[] {first, first + batch.size()});
        }
      } finally {
        // It waits two seconds for Netty's threads.
        new Thread(client::close).start();
      }
    } catch (EventDeliveryException | FlumeException failure) {
      System.err.println("a connection ends: " + failure);
    }
  }

  private static List<Event> batch(JsonNode request, long first, long end) {
    Map<String, String> headers = texts(request.get("headers"));
    headers.putIfAbsent("timestamp", Long.toString(System.currentTimeMillis()));
    byte[] template = ("0000000000 " + "x".repeat(request.get("bytes").asInt() - 11)).getBytes(StandardCharsets.UTF_8);
    List<Event> events = new ArrayList<>();
    for (long number = first; number < end; number++) {
      byte[] body = template.clone();
      long rest = number;
      for (int at = 9; rest > 0; at--, rest /= 10) {
        body[at] = (byte) ('0' + rest % 10);
      }
      events.add(EventBuilder.withBody(body, headers));
    }
    return events;
  }

  private static Map<String, String> texts(JsonNode object) {
    Map<String, String> texts = new HashMap<>();
    object.fields().forEachRemaining(field -> texts.put(field.getKey(), field.getValue().asText()));
    return texts;
  }

  /** Returns the number after the last that was acknowledged. */
  private static long log(JsonNode request) {
    String[] address = request.get("address").asText().split(":");
    long number = request.get("first").asLong();
    var appender = new Log4jAppender(address[0], Integer.parseInt(address[1]));
    Logger logger = Logger.getLogger("application." + request.get("id").asLong());
    logger.setAdditivity(false);
    logger.setLevel(Level.INFO);
    logger.addAppender(appender);
    try {
      appender.activateOptions();
      for (; number < request.get("end").asLong(); number++) {
        logger.info(String.format("%010d logged", number));
      }
    } catch (FlumeException failure) {
      System.err.println("the appender ends: " + failure);
    }
    new Thread(logger::removeAllAppenders).start();
    return number;
  }

  private static List<Map<String, Object>> readAvro(File file) throws Exception {
    List<Map<String, Object>> events = new ArrayList<>();
    try (var reader = new DataFileReader<GenericRecord>(file, new GenericDatumReader<>())) {
      for (GenericRecord record : reader) {
        Map<String, String> headers = new HashMap<>();
        ((Map<?, ?>) record.get("headers")).forEach((name, value) -> headers.put(name.toString(), value.toString()));
        String body = StandardCharsets.UTF_8.decode((ByteBuffer) record.get("body")).toString();
        events.add(Map.of("headers", headers, "body", body));
      }
    }
    return events;
  }
}
