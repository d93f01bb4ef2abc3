import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/** Makes the exceptions that its argument names. {@code traces} prints the JVM's own for each. */
@SuppressWarnings("serial")
public final class Thrower {
    static class Marked extends IllegalStateException {
        Marked(String message) {
            super(message);
        }
    }

    static final class Derived extends Marked {
        Derived(String message) {
            this(message, 0);
        }

        private Derived(String message, int unused) {
            super(message);
        }

        @Override
        public String getMessage() {
            throw new AssertionError("application code has been run");
        }
    }

    private static final class Initialised {
        static {
            report(new Marked("initialiser"));
        }
    }

    private Thrower() {}

    private static void report(Throwable made) {
        System.out.println(Arrays.stream(made.getStackTrace())
                .map(e -> "java " + e.getClassName() + "." + e.getMethodName()
                        + (e.getFileName() == null ? "" : " " + e.getFileName())
                        + (e.getLineNumber() < 0 ? "" : ":" + e.getLineNumber()))
                .collect(Collectors.joining("\t")));
    }

    public static void here() {
        report(new Marked("here"));
    }

    private static void down(int depth, Runnable work) {
        if (depth == 0) {
            work.run();
        } else {
            down(depth - 1, work);
        }
    }

    private static void traces() throws Throwable {
        for (int round = 0; round < 5; round++) {
            report(new Derived("derived"));
            List.of(1).stream().map(n -> n + 1).forEach(n -> here());
            Thrower.class.getMethod("here").invoke(null);
            MethodHandles.lookup().findStatic(Thrower.class, "here", MethodType.methodType(void.class)).invokeExact();
            new Initialised();
            for (int warm = 0; warm < 5_000; warm++) {
                down(20, () -> {});
            }
            down(200, Thrower::here);
            if (Runtime.version().feature() >= 21) {
                var threads = (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
                threads.submit(() -> down(30, () -> {
                    here();
                    Thread.yield();
                    here();
                })).get();
                threads.shutdown();
            }
        }
    }

    private static void on(String name, Runnable work) throws InterruptedException {
        Thread thread = new Thread(work, name);
        thread.start();
        thread.join();
    }

    private static void checkout() {
        down(5, () -> new FileNotFoundException("in checkout"));
    }

    private static void checkout(int index) {
        new Marked("inside " + index);
    }

    private static void storm() {
        for (int index = 0; index < 200_000; index++) {
            new Marked("outside");
            if (index % 10_000 == 0) {
                checkout(index);
            }
        }
    }

    private static void assorted() throws InterruptedException {
        new IOException("plain");
        new Derived("derived");
        new UncheckedIOException("wrapper", new FileNotFoundException("wrapped"));
        on("worker-1", () -> new IOException("on a worker"));
        on("idler", () -> new IOException("on an idler"));
        checkout();
        Thread.currentThread().getStackTrace();
        new Exception("bare");
    }

    private static void flood() {
        for (int index = 0; index < 100_000; index++) {
            new Marked("flood");
            if (index == 60_000) {
                new Marked("rare");
            }
        }
    }

    private static void overflow() {
        overflow();
    }

    private static int length(String text) {
        return text.length();
    }

        private static void bare() {
        try {
            try {
                overflow();
            } finally {
                System.out.flush();
            }
        } catch (StackOverflowError e) {
            System.out.println("overflowed");
        }
        try {
            System.out.println(new long[1 << 28].length);
        } catch (OutOfMemoryError e) {
            System.out.println("out of memory");
        }
        for (int index = 0; index < 40_000; index++) {
            try {
                length(index % 2 == 0 ? null : "");
            } catch (NullPointerException e) {
                continue;
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        switch (arguments[0]) {
            case "traces" -> traces();
            case "assorted" -> assorted();
            case "storm" -> down(200, Thrower::storm);
            case "bare" -> bare();
            default -> flood();
        }
    }
}
