import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleSupplier;
import java.util.stream.Stream;

/** Runs sides in turn, in a new order each round, and prints a sample for each. */
public final class Rounds {
    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    private static final class Side {
        final String name;
        final DoubleSupplier measure;

        Side(String name, DoubleSupplier measure) {
            this.name = name;
            this.measure = measure;
        }
    }

    private final List<Side> sides = new ArrayList<>();

    public Rounds() {}

    public Rounds add(String name, DoubleSupplier measure) {
        sides.add(new Side(name, measure));
        return this;
    }

    public void run(int warmUp, int rounds) {
        Random random = new Random(1);
        StringBuilder samples = new StringBuilder();
        for (int round = -warmUp; round < rounds; round++) {
            Collections.shuffle(sides, random);
            for (Side side : sides) {
                double value = side.measure.getAsDouble();
                if (round >= 0) {
                    samples.append("sample ").append(side.name).append(' ').append(value).append('\n');
                }
            }
        }
        System.out.print(samples);
    }

    /** Adds a side whose time is for each of so many captures, with the worker's time for them. */
    public Rounds addCaptures(String name, int count, DoubleSupplier measure) {
        return add(name, () -> {
            try {
                long before = cpuTime(worker());
                return measure.getAsDouble() + (double) (workerWhenIdle() - before) / count;
            } catch (IOException | InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
    }

    /** This thread's CPU time, in nanoseconds. */
    public static long now() {
        return THREADS.getCurrentThreadCpuTime();
    }

    /**
     * The CPU time of the agent's worker, once it has had nothing to do for a while. With captures waiting, it
     * can sleep for 100 ms.
     */
    public static long workerWhenIdle() throws IOException, InterruptedException {
        Path worker = worker();
        for (long before = cpuTime(worker); ; ) {
            Thread.sleep(130);
            long after = cpuTime(worker);
            boolean asleep = Files.readString(worker.resolve("stat")).contains(") S ");
            if (asleep && after - before < 100_000) {
                return after;
            }
            before = after;
        }
    }

    private static long cpuTime(Path task) throws IOException {
        return Long.parseLong(Files.readString(task.resolve("schedstat")).split(" ")[0]);
    }

    private static Path worker;

    private static Path worker() throws IOException {
        if (worker == null) {
            try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
                for (Path task : tasks.toArray(Path[]::new)) {
                    if (Files.readString(task.resolve("comm")).startsWith("stackglot-work")) {
                        return worker = task;
                    }
                }
            }
        }
        return worker;
    }
}
