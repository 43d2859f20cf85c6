package judge;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Works on many files at once, since each spends most of its time waiting for a server. */
final class Parallel {
  interface Task<T> {
    void run(T item) throws Exception;
  }

  private Parallel() {}

  static <T> void forEach(Iterable<T> items, Task<T> task) throws InterruptedException, ExecutionException {
    // A pool of its own, because threads act as the user who created them.
    ExecutorService pool = Executors.newFixedThreadPool(16);
    try {
      List<Future<?>> results = new ArrayList<>();
      for (T item : items) {
        results.add(pool.submit(() -> {
          task.run(item);
          return null;
        }));
      }
      for (Future<?> result : results) {
        result.get();
      }
    } finally {
      pool.shutdownNow();
    }
  }
}
