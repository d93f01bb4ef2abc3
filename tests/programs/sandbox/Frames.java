/**
 * Keeps the collector and the JIT busy in frames whose variables follow from their depth, below one that has a secret.
 * usage: Frames MILLISECONDS
 */
public final class Frames {
    private static final int DEPTH = 12;
    private static volatile Object garbage;

    private Frames() {}

    private record Level(int depth, Level outer) {}

    /** The class that a plugin owns. */
    private static final class Owned {
        private static final Level ROOT = new Level(-7, null);

        static long down(int depth, long twice, double half, String label, Level level) {
            long sum = 0;
            for (int turn = 0, thrice = 0; turn < (depth == DEPTH ? 40 : 1); turn++, thrice += 3) {
                if (depth < DEPTH) {
                    sum += down(depth + 1, twice + 2, half + 0.5, "level" + (depth + 1), new Level(depth + 1, level));
                } else {
                    garbage = new long[thrice % 16];
                    sum += thrice / (turn + 1);
                }
            }
            return sum + twice + (long) half + label.length() + level.depth + depth;
        }
    }

    private static long withSecret(String secret) {
        return java.util.Optional.of(secret).map(it -> Owned.down(0, 0, 0, "level0", new Level(0, Owned.ROOT))).orElseThrow() + secret.length();
    }

    public static void main(String[] arguments) {
        long expected = withSecret("swordfish");
        for (long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000; System.nanoTime() < end; ) {
            if (withSecret(new String("swordfish")) != expected) {
                throw new AssertionError("a variable has changed");
            }
        }
        System.out.println("done");
    }
}
