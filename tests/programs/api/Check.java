import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import stackglot.Frame;
import stackglot.Stack;

/** What the programs here share. A failed check ends the JVM with an uncaught error. */
final class Check {
    private Check() {}

    static void equal(Object actual, Object expected) {
        if (!Objects.equals(actual, expected)) {
            throw new AssertionError("\n  got      " + actual + "\n  expected " + expected);
        }
    }

    static void that(boolean holds, Object what) {
        if (!holds) {
            throw new AssertionError(what);
        }
    }

    /** Returns the message. */
    static String fails(Class<? extends RuntimeException> type, Runnable work) {
        try {
            work.run();
        } catch (RuntimeException e) {
            equal(e.getClass(), type);
            return e.getMessage();
        }
        throw new AssertionError("no " + type);
    }

    /** Function names, less the JDK's frames and lambdas. An async one starts with a tilde. */
    static String names(Stack stack) {
        List<String> names = stack.frames().stream()
                .filter(frame -> !frame.function().matches("(java|jdk)\\..*|.*lambda\\$.*"))
                .map(Check::name)
                .toList();
        return String.join(" ", names);
    }

    private static String name(Frame frame) {
        return (frame.isAsync() ? "~" : "") + frame.function().substring(frame.function().lastIndexOf('.') + 1);
    }

    static void onNewThread(Runnable work) {
        FutureTask<Void> task = new FutureTask<>(work, null);
        new Thread(task).start();
        try {
            task.get();
        } catch (ExecutionException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    /** Virtual threads, where the JDK has them. */
    static ExecutorService lightThreads() throws ReflectiveOperationException {
        if (Runtime.version().feature() < 21) {
            // Daemons, or a failed check would leave the JVM running.
            return Executors.newFixedThreadPool(8, work -> {
                Thread thread = new Thread(work);
                thread.setDaemon(true);
                return thread;
            });
        }
        return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
    }
}
