package judge;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.util.StringUtils;

/** Serves requests, one JSON object a line, each on its own thread. A reply carries its request's id. */
public record Server(ObjectMapper json, PrintStream replies, Handler handler) {
  /** Its result is sent as JSON. */
  public interface Handler {
    Object handle(JsonNode message) throws Exception;
  }

  /** Ends the JVM when the requests end. */
  public void run() throws IOException {
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      JsonNode message = json.readTree(line);
      new Thread(() -> reply(serve(message))).start();
    }
    Runtime.getRuntime().halt(0);
  }

  private JsonNode serve(JsonNode message) {
    var reply = json.createObjectNode().put("id", message.get("id").asLong());
    try {
      return reply.set("result", json.valueToTree(handler.handle(message)));
    } catch (Throwable failure) {
      return reply.put("error", StringUtils.stringifyException(failure));
    }
  }

  private synchronized void reply(JsonNode reply) {
    replies.writeBytes((reply + "\n").getBytes(StandardCharsets.UTF_8));
    replies.flush();
  }
}
