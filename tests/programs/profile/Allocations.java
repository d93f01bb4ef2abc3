import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;

/** Allocates small and large objects, and prints the JVM's own count of bytes for each kind. usage: Allocations COUNT */
public final class Allocations {
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static volatile Object kept;

    private abstract static class Shape {}

    private static final class Point extends Shape {
        final long x;
        final long y;

        Point(long x, long y) {
            this.x = x;
            this.y = y;
        }
    }

    private Allocations() {}

    private static void small(int count) {
        for (int index = 0; index < count; index++) {
            kept = new Point(index, count);
        }
    }

    private static void large(int count) {
        for (int index = 0; index < count / 4000; index++) {
            kept = new byte[10_000 + index % 7 * 40_000];
        }
    }

    @SuppressWarnings("deprecation") // JDK 11 has only getId.
    public static void main(String[] arguments) {
        int count = Integer.parseInt(arguments[0]);
        kept = new Point(0, 0);
        // A thread takes up a new interval only after its next sample.
        kept = new long[2 << 20];
        System.gc();
        long thread = Thread.currentThread().getId();
        long start = THREADS.getThreadAllocatedBytes(thread);
        small(count);
        long middle = THREADS.getThreadAllocatedBytes(thread);
        large(count);
        long end = THREADS.getThreadAllocatedBytes(thread);
        System.out.println("small " + (middle - start));
        System.out.println("large " + (end - middle));
    }
}
