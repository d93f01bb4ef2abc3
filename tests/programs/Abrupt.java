import java.util.ArrayList;
import java.util.List;

/** Computes, says "done", and fills the heap when a line arrives on standard input. */
public final class Abrupt {
    private static volatile long total;

    public static void main(String[] arguments) throws Exception {
        compute();
        System.out.println("done");
        System.in.read();
        List<long[]> kept = new ArrayList<>();
        while (true) {
            kept.add(new long[100_000]);
        }
    }

    private static void compute() {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 500_000_000L;
        while (threads.getCurrentThreadCpuTime() < end) {
            for (int step = 0; step < 100_000; step++) {
                total += step;
            }
        }
    }
}
