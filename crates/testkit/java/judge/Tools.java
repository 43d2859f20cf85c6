package judge;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.lang.reflect.Constructor;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.Map;
import java.util.stream.StreamSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.tools.ECAdmin;
import org.apache.hadoop.hdfs.tools.StoragePolicyAdmin;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs Hadoop's command-line tools inside this JVM, and keeps what each prints apart. */
final class Tools {
  /** Sends a thread's output, and that of the threads it starts, to its own buffer if it has one. */
  private static final class Redirect extends OutputStream {
    private final InheritableThreadLocal<OutputStream> target = new InheritableThreadLocal<>();

    @Override
    public void write(int b) throws IOException {
      write(new byte[] {(byte) b}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      (target.get() == null ? LOG : target.get()).write(bytes, offset, length);
    }

    ByteArrayOutputStream capture() {
      ByteArrayOutputStream buffer = new ByteArrayOutputStream();
      target.set(buffer);
      return buffer;
    }
  }

  private static final PrintStream LOG = System.err;
  private static final Redirect STDOUT = new Redirect();
  private static final Redirect STDERR = new Redirect();

  private Tools() {}

  static void captureOutput() {
    System.setOut(new PrintStream(STDOUT, true, StandardCharsets.UTF_8));
    System.setErr(new PrintStream(STDERR, true, StandardCharsets.UTF_8));
  }

    private static Tool create(Class<? extends Tool> tool) throws ReflectiveOperationException {
        if (tool == StoragePolicyAdmin.class || tool == ECAdmin.class) {
      return tool.getConstructor(Configuration.class).newInstance(new Configuration());
    }
    Constructor<? extends Tool> constructor = tool.getDeclaredConstructor();
    constructor.setAccessible(true);
    return constructor.newInstance();
  }

  static Object run(Request request) throws Exception {
    ByteArrayOutputStream stdout = STDOUT.capture();
    ByteArrayOutputStream stderr = STDERR.capture();
    String[] args = StreamSupport.stream(request.args().get("args").spliterator(), false)
        .map(arg -> arg.asText())
        .toArray(String[]::new);
        Class<? extends Tool> tool = Class.forName(request.text("class")).asSubclass(Tool.class);

    // A new user object gets new clients, which see the tool's -D options and which the tool may close.
    UserGroupInformation user = request.login().newUser();
    try {
      int code = user.doAs((PrivilegedExceptionAction<Integer>)
          () -> ToolRunner.run(new Configuration(request.conf()), create(tool), args));
      return Map.of(
          "code", code & 0xff,
          "stdout", stdout.toString(StandardCharsets.UTF_8),
          "stderr", stderr.toString(StandardCharsets.UTF_8));
    } finally {
      FileSystem.closeAllForUGI(user);
    }
  }
}
