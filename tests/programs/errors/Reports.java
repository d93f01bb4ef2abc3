import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Level;
import java.util.logging.Logger;

/** Reads traces in ways that are reports and in ways that are not. It prints each error as the JVM traces it. */
@SuppressWarnings("serial")
public final class Reports {
    private static final PrintStream NOWHERE = new PrintStream(OutputStream.nullOutputStream());

    private static final class Traceless extends RuntimeException {
        Traceless() {
            super("traceless", null, false, false);
        }
    }

    private static final class SelfReading extends RuntimeException {
        final int depth = getStackTrace().length;
    }

    private static final class Broken {
        static final int LIMIT = Integer.parseInt("only the JVM reads this one");
    }

    private Reports() {}

    private static void fail(String message) {
        throw new IllegalStateException(message);
    }

    private static Throwable caught(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | Error thrown) {
            return thrown;
        }
        throw new AssertionError();
    }

    /** As a logger does. */
    private static void log(Throwable first) {
        for (Throwable it = first; it != null; it = it.getCause()) {
            it.getStackTrace();
            Arrays.stream(it.getSuppressed()).forEach(Reports::log);
        }
    }

    private static void show(Throwable it) {
        List<String> places = Arrays.stream(it.getStackTrace())
                .map(at -> at.getClassName() + "." + at.getMethodName() + ":" + Math.max(at.getLineNumber(), 0)).toList();
        System.out.println(it.getMessage() + "=" + String.join(" ", places));
    }

    private static void trim(Throwable it) {
        it.setStackTrace(Arrays.copyOf(it.getStackTrace(), 1));
    }

    private static int callerOf(Throwable holder) {
        return holder.getStackTrace().length;
    }

    private static int recurse(int depth) {
        return depth == 0 ? Integer.parseInt("deep") : recurse(depth - 1) + 1;
    }

    private static void run(Runnable work, boolean hasHandler) throws InterruptedException {
        Thread thread = new Thread(work, "worker");
        if (hasHandler) {
            thread.setUncaughtExceptionHandler((ended, thrown) -> { });
        }
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws InterruptedException {
        System.setErr(NOWHERE);
        caught(() -> fail("only caught"));
        trim(caught(() -> fail("trimmed")));
        caught(() -> { throw new SelfReading(); });
        caught(() -> recurse(Broken.LIMIT));
        callerOf(new Throwable());
        callerOf(new Exception());
        new RuntimeException("where am I").getStackTrace();
        new Exception("where am I").printStackTrace();
        Thread.dumpStack();
        Thread.currentThread().getStackTrace();

        Throwable printed = caught(() -> fail("printed"));
        printed.printStackTrace();
        printed.printStackTrace(NOWHERE);
        show(printed);
        show(caught(() -> recurse(100)));
        Throwable late = caught(() -> fail("trimmed, then logged"));
        trim(late);
        log(late);
        Throwable outer = new IOException("outer", caught(() -> fail("cause")));
        outer.addSuppressed(caught(() -> fail("suppressed")));
        log(outer);
        Logger.getGlobal().log(Level.SEVERE, "failed", caught(() -> fail("logged")));
        log(caught(CompletableFuture.runAsync(() -> fail("in a future"), work -> new Thread(work).start())::join));
        log(caught(() -> { throw new Traceless(); }));
        log(caught(() -> recurse(-1)));
        List<long[]> hoard = new ArrayList<>();
        Throwable full = caught(() -> { while (true) { hoard.add(new long[1 << 16]); } });
        hoard.clear();
        log(full);
        run(() -> fail("ends a thread"), false);
        run(() -> fail("ends a thread quietly"), true);
        fail("ends the program");
    }
}
