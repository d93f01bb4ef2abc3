import java.time.Duration;

/** A retry loop, deep in a stack, whose exceptions nobody reads. */
public final class Retry {
    static final class Busy extends Exception {
        private static final long serialVersionUID = 1;
    }

    private Retry() {}

    private static void attempt(int left) throws Busy {
        if (left > 0) {
            throw new Busy();
        }
    }

    private static void serve(int depth) {
        if (depth > 0) {
            serve(depth - 1);
            return;
        }
        long start = System.nanoTime();
        Busy last = null;
        for (int left = 200_000; left > 0; left--) {
            try {
                attempt(left);
            } catch (Busy busy) {
                last = busy;
            }
        }
        long millis = Duration.ofNanos(System.nanoTime() - start).toMillis();
        System.out.println("200000 retries in " + millis + " ms, with " + last.getStackTrace().length + " frames each");
    }

    public static void main(String[] arguments) {
        serve(100);
    }
}
