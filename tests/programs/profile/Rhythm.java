import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends the two halves of each period of its CPU time, of so many milliseconds, in two methods. */
public final class Rhythm {
    private static final long HALF = Long.getLong("period", 1) * 500_000;
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    private static long state = 1;

    private Rhythm() {}

    private static void spinUntil(long end) {
        while (THREADS.getCurrentThreadCpuTime() < end) {
            for (int index = 0; index < 10_000; index++) {
                state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L;
            }
        }
    }

    private static void firstHalf(long start) {
        spinUntil(start + HALF);
    }

    private static void secondHalf(long start) {
        spinUntil(start + 2 * HALF);
    }

    public static void main(String[] arguments) {
        long start = THREADS.getCurrentThreadCpuTime();
        for (int round = 0; round < 750_000_000 / HALF; round++, start += 2 * HALF) {
            firstHalf(start);
            secondHalf(start);
        }
    }
}
