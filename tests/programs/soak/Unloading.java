import java.util.List;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import stackglot.Frame;
import stackglot.Stacks;

/**
 * A thread waits a moment deep in a big class, returns, and has the class unloaded, while others read its
 * stack. They do not use {@code Thread.getStackTrace}, which itself crashes JDK 21 here.
 */
final class Unloading implements Workload {
    private static final int DEPTH = 6000;
    private static final int READERS = 3;
    private static final long ROUND_NANOS = 500_000_000;
    private static final long QUICK_COLLECTION_NANOS = 50_000_000;

    private final byte[] file = Generated.file(30_000, null);
    private long slowCollectionNanos;

    @Override
    public void round(Random random) throws InterruptedException {
        slowCollectionNanos = 0;
        Thread worker = new Thread(null, this::work, "unloaded", 16 << 20);
        worker.start();
        for (int count = 1; count < READERS; count++) {
            new Thread(() -> read(worker), "reader").start();
        }
        read(worker);
        // Beside other workloads the heap is big, and they need time between its collections.
        TimeUnit.NANOSECONDS.sleep(4 * slowCollectionNanos);
    }

    private void work() {
        for (long start = System.nanoTime(); System.nanoTime() - start < ROUND_NANOS; ) {
            try {
                Workload.expect(DEPTH, Generated.load(file, Unloading::pause).applyAsInt(DEPTH));
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException(e);
            }
            long before = System.nanoTime();
            System.gc();
            slowCollectionNanos += Math.max(0, System.nanoTime() - before - QUICK_COLLECTION_NANOS);
        }
    }

    private static int pause(int result) {
        LockSupport.parkNanos(1_000_000);
        return result;
    }

    private static void read(Thread worker) {
        while (worker.isAlive()) {
            if (worker.getState() == Thread.State.TIMED_WAITING) {
                checkThatCallsAlternate(Stacks.of(worker, Stacks.MAX_DEPTH).frames());
            }
            LockSupport.parkNanos(300_000);
        }
    }

    private static void checkThatCallsAlternate(List<Frame> frames) {
        for (int callee = 0; callee + 1 < frames.size(); callee++) {
            if (frames.get(callee).function().equals(Generated.NAME + ".odd")) {
                Workload.expect(Generated.NAME + ".even", frames.get(callee + 1).function());
            }
        }
    }
}
