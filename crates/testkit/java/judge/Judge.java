package judge;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.util.StringUtils;

/** Serves requests, one JSON object a line, each on its own thread. A reply carries its request's id. */
public final class Judge {
  /** One thing that the judge can do. Its result is sent as JSON. */
  interface Operation {
    Object run(Request request) throws Exception;
  }

  private static final ObjectMapper JSON =
      new ObjectMapper().setPropertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE);
  private static final PrintStream REPLIES = System.out;
  private static final Map<String, Operation> OPERATIONS = new HashMap<>();

  private Judge() {}

  public static void main(String[] args) throws Exception {
    Tools.captureOutput();
    FileSystem.enableSymlinks();
    OPERATIONS.putAll(Writes.OPERATIONS);
    OPERATIONS.putAll(Changes.OPERATIONS);
    OPERATIONS.putAll(Keys.OPERATIONS);
    OPERATIONS.putAll(Queries.OPERATIONS);
    OPERATIONS.put("tool", Tools::run);
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      JsonNode message = JSON.readTree(line);
      new Thread(() -> reply(serve(message))).start();
    }
    Runtime.getRuntime().halt(0);
  }

  private static JsonNode serve(JsonNode message) {
    var reply = JSON.createObjectNode().put("id", message.get("id").asLong());
    try {
      Request request = Request.of(message);
      Operation operation = OPERATIONS.get(message.get("op").asText());
      Object result = request.user().doAs((PrivilegedExceptionAction<Object>) () -> operation.run(request));
      return reply.set("result", JSON.valueToTree(result));
    } catch (Throwable failure) {
      return reply.put("error", StringUtils.stringifyException(failure));
    }
  }

  private static synchronized void reply(JsonNode reply) {
    REPLIES.writeBytes((reply + "\n").getBytes(StandardCharsets.UTF_8));
    REPLIES.flush();
  }
}
