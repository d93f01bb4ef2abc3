import static java.util.stream.Collectors.toList;

import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import stackglot.Scope;
import stackglot.Stacks;

/** Short-lived threads, virtual ones too, that contend for locks and use the Java API. */
@SuppressWarnings("try")
final class Churn implements Workload {
    private static final int THREADS = 4;

    private final List<Thread> others;
    private final ReentrantLock lock = new ReentrantLock();
    private int byMonitor;
    private int byLock;

    Churn(List<Thread> others) {
        this.others = others;
    }

    @Override
    public void round(Random random) throws Exception {
        byMonitor = 0;
        byLock = 0;
        ExecutorService threads = random.nextBoolean() && Runtime.version().feature() >= 21
                ? (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)
                : Executors.newFixedThreadPool(THREADS);
        String context = Stacks.exportContext();
        List<? extends Future<?>> tasks =
                Stream.generate(() -> threads.submit(() -> visit(context))).limit(THREADS).collect(toList());
        threads.shutdown();
        if (random.nextInt(8) == 0) {
            Workload.expect(others.size(), Stacks.of(others, 32).size());
            Stacks.ofWithLocals(others.get(random.nextInt(others.size())), 8).frames();
        }
        for (Future<?> task : tasks) {
            task.get();
        }
        Workload.expect(List.of(THREADS, THREADS), List.of(byMonitor, byLock));
    }

    private void visit(String context) {
        synchronized (this) {
            LockSupport.parkNanos(200_000);
            byMonitor++;
        }
        lock.lock();
        try {
            LockSupport.parkNanos(200_000);
            byLock++;
        } finally {
            lock.unlock();
        }
        Witness.compare(0);
        try (Scope adopted = Stacks.adoptContext(context); Scope pushed = Stacks.push("job", "visit")) {
            Swapped.outer();
        }
        Stairs.tour(15, 17);
    }

    /** A plugin that keeps being replaced owns these frames. */
    private static final class Swapped {
        static void outer() {
            inner();
        }

        static void inner() {
            Stacks.mark("visit");
        }
    }
}
