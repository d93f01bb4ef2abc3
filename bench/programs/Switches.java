import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.LongStream;

/** Prints the CPU time, in nanoseconds, for a virtual thread to leave its carrier and come back. */
public final class Switches {
    private static final int YIELDS = 1_000_000;
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    private Switches() {}

    public static void main(String[] arguments) throws Exception {
        ExecutorService threads =
                (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        threads.submit(Switches::keepYielding).get();
        long before = cpuTime();
        threads.submit(Switches::keepYielding).get();
        System.out.println((double) (cpuTime() - before) / YIELDS);
    }

    private static void keepYielding() {
        for (int turn = 0; turn < YIELDS; turn++) {
            Thread.yield();
        }
    }

    private static long cpuTime() {
        return LongStream.of(THREADS.getAllThreadIds()).map(THREADS::getThreadCpuTime).sum();
    }
}
