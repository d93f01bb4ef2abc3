import java.lang.management.ManagementFactory;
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

    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < Integer.parseInt(arguments[1]); round++) {
            switch (arguments[0]) {
                case "tasks" -> {
                    Thread thread = new Thread(Whole::task);
                    thread.start();
                    thread.join();
                }
                case "names" -> {
                    Thread.currentThread().setName("importing");
                    importing();
                    Thread.currentThread().setName("exporting");
                    exporting();
                }
                default -> {
                    for (int index = 0; round == 0 && index < 1_000_000; index++) {
                        litter = new Object[] {litter};
                    }
                    System.gc();
                }
            }
        }
        System.out.println("tasks " + IN_TASKS);
        System.out.println("process " + ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos());
    }
}
