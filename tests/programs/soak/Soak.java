import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;

/**
 * Runs the workloads that its arguments name until its input ends, and answers each line of that
 * input. A wrong result ends it with the code 3.
 */
public final class Soak {
    /** The checkout. */
    static final Path ROOT = Path.of(System.getProperty("soak.root", "."));
    static final Path SOURCES = ROOT.resolve("tests/programs/soak");

    private static final Map<String, AtomicLong> ROUNDS = new TreeMap<>();
    private static final List<Thread> THREADS = new ArrayList<>();
    private static volatile boolean stopping;

    private Soak() {}

    public static void main(String[] names) throws Exception {
        // Two threads that start Rhino at once can deadlock in its initialisers.
        Class.forName("org.mozilla.javascript.Context");
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(3);
        });
        for (String name : names) {
            ROUNDS.put(name, new AtomicLong());
            THREADS.add(new Thread(() -> work(name), name));
        }
        THREADS.forEach(Thread::start);

        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println("soak " + answer(line));
        }
        stopping = true;
        for (Thread thread : THREADS) {
            thread.join();
        }
        System.exit(0);
    }

    private static Object answer(String question) throws Exception {
        switch (question) {
            case "rounds":
                return ROUNDS.entrySet().stream()
                        .map(entry -> "\"" + entry.getKey() + "\":" + entry.getValue())
                        .collect(Collectors.joining(",", "{", "}"));
            case "memory":
                return Natives.agentsBytes();
            case "loaders":
                return Loaders.alive();
            case "exit":
                System.exit(7);
                return null;
            default:
                throw new IllegalArgumentException(question);
        }
    }

    private static void work(String name) {
        Random random = new Random(1);
        try {
            Workload workload = workload(name);
            for (; !stopping; ROUNDS.get(name).incrementAndGet()) {
                long start = System.nanoTime();
                workload.round(random);
                report(name);
                // With many workloads on few processors, the agent and the checker need their turn.
                Thread.sleep(Math.min(1 + (System.nanoTime() - start) / 1_000_000, 1000));
            }
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    /** As a logger does. Its message is computed. */
    private static void report(String name) {
        try {
            throw new java.nio.file.NoSuchFileException(name);
        } catch (java.io.IOException expected) {
            Stairs.litter = expected.getStackTrace();
        }
    }

    static Workload workload(String name) throws Exception {
        switch (name) {
            case "javac": return new Javac();
            case "h2": return new Bank();
            case "tomcat": return new Shop();
            case "java": return random -> Stairs.check(random, Stairs::tour);
            case "ruby": return new Guest("jruby", "stairs.rb");
            case "python": return new Guest("python", "stairs.py");
            case "javascript": return new Rhino();
            case "loaders": return new Loaders();
            case "threads": return new Churn(THREADS);
            case "unloading": return new Unloading();
            case "peers": return new Peers();
            case "limits": return new Limits();
            case "resident": return new Resident();
            case "rewriter": return new Rewriter();
            default: throw new IllegalArgumentException(name);
        }
    }
}
