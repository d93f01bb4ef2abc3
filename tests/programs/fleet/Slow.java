import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import stackglot.Stacks;

/** Serves 100 requests, each in a context of its own. One of them waits in {@code audit}, and one for another thread. */
@SuppressWarnings("try")
public final class Slow {
    private Slow() {}

    public static void main(String[] arguments) throws InterruptedException, ExecutionException {
        for (int order = 0; order < 100; order++) {
            try (var request = Stacks.push("http", "order " + order); var query = Stacks.push("sql", "SELECT")) {
                price();
                audit(order);
                if (order == 30) {
                    handOver("order " + order);
                }
            }
        }
    }

    private static void price() throws InterruptedException {
        Thread.sleep(15);
    }

    private static void audit(int order) throws InterruptedException {
        Thread.sleep(order == 71 ? 1500 : 0);
    }

    private static void handOver(String name) throws InterruptedException, ExecutionException {
        FutureTask<?> task = new FutureTask<>(() -> {
            Thread.sleep(100);
            try (var request = Stacks.push("http", name)) {
                return stock();
            }
        });
        new Thread(task).start();
        task.get();
    }

    private static int stock() throws InterruptedException {
        Thread.sleep(400);
        return 1;
    }
}
