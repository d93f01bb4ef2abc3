import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicLong;

/** Uses CPU time where a sampler can miss it, and prints what its clocks say, in nanoseconds. */
public final class Whole {
    private static final AtomicLong IN_TASKS = new AtomicLong();
    static volatile Object litter;
    static volatile long sum;

    private Whole() {}

    private static long used() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    private static void spin(long nanoseconds) {
        for (long start = System.nanoTime(); System.nanoTime() - start < nanoseconds; ) {
            for (int index = 0; index < 2000; index++) {
                sum += index;
            }
        }
    }

    private static void task() {
        long start = used();
        spin(1_000_000);
        IN_TASKS.addAndGet(used() - start);
    }

    private static void importing() {
        spin(30_000_000);
    }

    private static void exporting() {
        spin(30_000_000);
    }

    /** Nearly all of its time is the kernel's, for the first touch of each page. */
    private static void touch() throws java.io.IOException {
        long start = used();
        try (var zeros = FileChannel.open(Path.of("pages"), CREATE, READ, WRITE)) {
            var pages = zeros.map(FileChannel.MapMode.PRIVATE, 0, 16 << 20);
            for (int index = 0; index < pages.limit(); index += 4096) {
                pages.put(index, (byte) 1);
            }
        }
        IN_TASKS.addAndGet(used() - start);
    }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < Integer.parseInt(arguments[1]); round++) {
            switch (arguments[0]) {
                case "tasks":
                    Thread thread = new Thread(Whole::task);
                    thread.start();
                    thread.join();
                    break;
                case "faults":
                    touch();
                    break;
                case "names":
                    Thread.currentThread().setName("importing");
                    importing();
                    Thread.currentThread().setName("exporting");
                    exporting();
                    break;
                default:
                    for (int index = 0; round == 0 && index < 1_000_000; index++) {
                        litter = new Object[] {litter};
                    }
                    System.gc();
            }
        }
        System.out.println("tasks " + IN_TASKS);
        System.out.println("process " + ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos());
    }
}
