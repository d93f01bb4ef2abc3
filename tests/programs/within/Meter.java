import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import stackglot.Scope;
import stackglot.Stacks;

/** Counts how often locals are copied, by the objects that the JDK makes for that on the thread. */
@SuppressWarnings("try")
public final class Meter {
    private static final int TIMES = 50;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private Meter() {}

    private static long bytesFor(boolean isWatched) {
        long before = THREADS.getCurrentThreadAllocatedBytes();
        Throwable made = isWatched ? new IllegalStateException() : new IllegalArgumentException();
        return made.getCause() == null ? THREADS.getCurrentThreadAllocatedBytes() - before : 0;
    }

    /** Prints how many of its exceptions took more of the heap than one that no policy names. */
    public static void count(String label) {
        // The first of each class loads it.
        bytesFor(false);
        bytesFor(true);
        int copies = 0;
        for (int time = 0; time < TIMES; time++) {
            copies += bytesFor(true) > bytesFor(false) ? 1 : 0;
        }
        System.out.println(label + " " + copies);
    }

    /** Returns once the guest's plugin has been compiled. */
    public static void awaitPlugin() {
        while (Stacks.nearestGuest().isEmpty()) {
            Thread.onSpinWait();
        }
    }

    public static void countBelow(String context, String label) {
        try (Scope scope = Stacks.push("job", context)) {
            count(label);
        }
    }

    private static void wanted() {
        countBelow("other", "method");
        countBelow("unwanted", "excluded");
    }

    public static void main(String[] arguments) {
        count("neither");
        countBelow("other", "other");
        countBelow("wanted", "context");
        wanted();
    }
}
