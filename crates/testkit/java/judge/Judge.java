package judge;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.PropertyNamingStrategies;
import java.io.PrintStream;
import java.security.PrivilegedExceptionAction;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.fs.FileSystem;

/** Hadoop's own client, for any cluster that a request names. */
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
    new Server(JSON, REPLIES, Judge::handle).run();
  }

  private static Object handle(JsonNode message) throws Exception {
    Request request = Request.of(message);
    Operation operation = OPERATIONS.get(message.get("op").asText());
    return request.user().doAs((PrivilegedExceptionAction<Object>) () -> operation.run(request));
  }
}
