import java.util.function.IntConsumer;

/** What the first version is redefined to. */
final class Shifting {
    private Shifting() {}

    static void pass(IntConsumer next, int depth) {
        if (depth % 2 == 0) {
            same(next, depth);
        } else {
            next.accept(depth);
        }
    }

    // The same bytecode as before, on another line.
    private static void same(IntConsumer next, int depth) {
        next.accept(depth);
    }
}
