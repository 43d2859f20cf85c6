package load;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** For each line "THREADS SECONDS", makes directories, and prints their number and the p50 and p99 in ms. */
public final class Mkdirs {
  private Mkdirs() {}

  public static void main(String[] args) throws Exception {
    FileSystem fs = FileSystem.get(new Configuration());
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    ExecutorService pool = Executors.newCachedThreadPool();
    Path root = new Path("/load");
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split(" ");
      long end = System.nanoTime() + Long.parseLong(words[1]) * 1_000_000_000L;
      List<Callable<long[]>> threads = new ArrayList<>();
      for (int n = 0; n < Integer.parseInt(words[0]); n++) {
        Path parent = new Path(root, "t" + n);
        threads.add(() -> timeUntil(end, fs, parent));
      }
      LongStream all = LongStream.empty();
      for (Future<long[]> thread : pool.invokeAll(threads)) {
        all = LongStream.concat(all, LongStream.of(thread.get()));
      }
      long[] nanos = all.sorted().toArray();
      fs.delete(root, true);
      System.out.println(nanos.length + " " + nanos[nanos.length / 2] / 1e6 + " " + nanos[nanos.length * 99 / 100] / 1e6);
    }
    pool.shutdown();
  }

  private static long[] timeUntil(long end, FileSystem fs, Path parent) throws IOException {
    LongStream.Builder nanos = LongStream.builder();
    for (long began = System.nanoTime(), n = 1_000_000; began < end; began = System.nanoTime(), n++) {
      fs.mkdirs(new Path(parent, "d" + n));
      nanos.add(System.nanoTime() - began);
    }
    return nanos.build().toArray();
  }
}
