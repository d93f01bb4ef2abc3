import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.util.function.IntUnaryOperator;

/** The worst case for {@code locals=exact}, an object that is dead where two paths meet, and a plain case. */
public final class Exact {
    static final class Point {
        final int x;
        final int y;

        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }
    }

    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final int STEPS = 2_000_000;
    private static long sink;

    private Exact() {}

    private static int merge(int n) {
        Point point = null;
        int result = n;
        if (n % 7 != 0) {
            point = new Point(n, 1);
            result = point.x + point.y;
        }
        return rarely(n) + result;
    }

    private static int straight(int n) {
        Point point = new Point(n, 1);
        int result = point.x + point.y;
        return rarely(n) + result;
    }

    /** Holds a call that is not inlined, where the JIT has to describe the callers' variables. */
    private static int rarely(int n) {
        return (n & 0xFFF) == 0 ? (int) Runtime.getRuntime().maxMemory() : 0;
    }

    private static void loop(IntUnaryOperator step) {
        int sum = 0;
        for (int n = 0; n < STEPS; n++) {
            sum += step.applyAsInt(n);
        }
        sink += sum;
    }

    @SuppressWarnings("deprecation") // JDK 11 has only getId.
    private static long allocated() {
        return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    public static void main(String[] arguments) {
        IntUnaryOperator step = arguments[0].equals("merge") ? Exact::merge : Exact::straight;
        double nanos = Double.MAX_VALUE;
        double bytes = Double.MAX_VALUE;
        for (int round = 0; round < 150; round++) {
            long allocated = allocated();
            long start = THREADS.getCurrentThreadCpuTime();
            loop(step);
            nanos = Math.min(nanos, THREADS.getCurrentThreadCpuTime() - start);
            bytes = Math.min(bytes, allocated() - allocated);
        }
        System.out.printf("%.1f ns and %.0f bytes a step%n", nanos / STEPS, bytes / STEPS);
    }
}
