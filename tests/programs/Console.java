import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/**
 * Obeys one command for each argument, and then one for each line of standard input. It answers
 * each with one line.
 *
 * <pre>
 * throw CLASS MESSAGE              throws and catches one exception; answers "ok"
 * repeat COUNT DEPTH               throws a Console$Load COUNT times, DEPTH calls down; answers "ok"
 * load THREADS PER_SECOND DEPTH    starts threads that throw Console$Load, each at that rate, or
 *                                  flat out for 0, with the messages 0, 1, 2...; answers "ok"
 * stop                             ends them; answers with how many each threw
 * frames                           answers with the length of a new Console$Load's own trace
 * property NAME                    answers with a system property
 * exit CODE
 * </pre>
 */
public final class Console {
    static final class Load extends RuntimeException {
        private static final long serialVersionUID = 1;

        Load(long number) {
            super(Long.toString(number));
        }
    }

    private static final class Worker extends Thread {
        private final int perSecond;
        private final int depth;
        private volatile boolean stopping;
        private long thrown;

        Worker(int index, int perSecond, int depth) {
            super("worker-" + index);
            this.perSecond = perSecond;
            this.depth = depth;
            setDaemon(true);
        }

        @Override
        public void run() {
            long due = System.nanoTime();
            while (!stopping) {
                throwAndCatch(thrown++, depth);
                if (perSecond > 0) {
                    // After a stall, catch up by a tenth of a second at most: this is a rate, not a burst.
                    long now = System.nanoTime();
                    due = Math.max(due, now - 100_000_000L) + 1_000_000_000L / perSecond;
                    LockSupport.parkNanos(due - now);
                }
            }
        }
    }

    private final List<Worker> workers = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        Console console = new Console();
        for (String argument : arguments) {
            System.out.println(console.obey(argument));
        }
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(console.obey(line));
        }
    }

    private String obey(String line) throws Exception {
        String[] words = line.split(" ", line.startsWith("throw ") ? 3 : 0);
        switch (words[0]) {
            case "throw" -> throwNamed(words[1], words[2]);
            case "repeat" -> {
                for (int number = 0; number < Integer.parseInt(words[1]); number++) {
                    throwAndCatch(number, Integer.parseInt(words[2]));
                }
            }
            case "load" -> {
                for (int index = 0; index < Integer.parseInt(words[1]); index++) {
                    workers.add(new Worker(index, Integer.parseInt(words[2]), Integer.parseInt(words[3])));
                    workers.get(workers.size() - 1).start();
                }
            }
            case "stop" -> {
                return stop();
            }
            case "frames" -> {
                return Integer.toString(new Load(0).getStackTrace().length);
            }
            case "property" -> {
                return System.getProperty(words[1]);
            }
            case "exit" -> System.exit(Integer.parseInt(words[1]));
            default -> throw new IllegalArgumentException(line);
        }
        return "ok";
    }

    private String stop() throws InterruptedException {
        workers.forEach(worker -> worker.stopping = true);
        List<String> counts = new ArrayList<>();
        for (Worker worker : workers) {
            worker.join();
            counts.add(Long.toString(worker.thrown));
        }
        workers.clear();
        return String.join(" ", counts);
    }

    private static void throwNamed(String name, String message) throws ReflectiveOperationException {
        Throwable made = Class.forName(name).asSubclass(Throwable.class).getConstructor(String.class).newInstance(message);
        try {
            throw made;
        } catch (Throwable expected) {
            // Making it was the point.
        }
    }

    private static void throwAndCatch(long number, int depth) {
        try {
            descend(number, depth);
        } catch (Load expected) {
            // Making it was the point.
        }
    }

    private static void descend(long number, int depth) {
        if (depth <= 1) {
            throw new Load(number);
        }
        descend(number, depth - 1);
    }
}
