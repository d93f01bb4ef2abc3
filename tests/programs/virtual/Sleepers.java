import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.LongAdder;

/**
 * Keeps virtual threads asleep: so many of an executor's for long, and ten of no executor's that keep being replaced.
 * It prints the nanoseconds of each kind.
 */
public final class Sleepers {
    private static final LongAdder POOLED = new LongAdder();
    private static final LongAdder LOOSE = new LongAdder();

    private Sleepers() {}

    public static void main(String[] arguments) throws InterruptedException {
        try (ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int count = Integer.parseInt(arguments[0]); count > 0; count--) {
                executor.execute(Sleepers::pooled);
            }
            for (int round = 0; round < 100; round++) {
                List<Thread> threads = new ArrayList<>();
                while (threads.size() < 10) {
                    threads.add(Thread.startVirtualThread(Sleepers::loose));
                }
                for (Thread thread : threads) {
                    thread.join();
                }
            }
        }
        System.out.println(POOLED + " " + LOOSE);
    }

    private static void pooled() {
        sleep(4000, POOLED);
    }

    private static void loose() {
        sleep(37, LOOSE);
    }

    private static void sleep(long milliseconds, LongAdder total) {
        long start = System.nanoTime();
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
        total.add(System.nanoTime() - start);
    }
}
