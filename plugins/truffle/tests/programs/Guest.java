import java.util.function.IntUnaryOperator;

/** Runs inside Espresso. */
public final class Guest {
    private Guest() {}

    /** Calls back through so many frames of its own. */
    public static int relay(int depth, String label, IntUnaryOperator back) {
        long twice = 2L * depth;
        double half = depth / 2.0;
        if (depth == 0) {
            return back.applyAsInt(label.length()) + (int) (twice + half);
        }
        return relay(depth - 1, label, back) + 1;
    }

    /** Fails at the end of a path that the seed chooses, and prints the exception's own trace. */
    public static void fail(int seed) {
        try {
            left(50, seed);
        } catch (IllegalStateException error) {
            StringBuilder trace = new StringBuilder("trace");
            for (StackTraceElement it : error.getStackTrace()) {
                trace.append('\t').append(it.getClassName()).append('.').append(it.getMethodName());
                trace.append(" (").append(it.getFileName()).append(':').append(it.getLineNumber()).append(')');
            }
            System.out.println(trace);
        }
    }

    private static int left(int depth, int seed) {
        if (depth == 0) {
            throw new IllegalStateException("no stock");
        }
        int next = (seed * 75 + 74) % 65537;
        if (next % 3 == 0) {
            return left(depth - 1, next);
        }
        return next % 3 == 1
                ? right(depth - 1, next)
                : java.util.Optional.of(next).map(it -> left(depth - 1, it)).orElse(0);
    }

    private static synchronized int right(int depth, int seed) {
        return left(depth, seed);
    }
}
