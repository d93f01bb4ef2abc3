import java.util.function.IntConsumer;

/** Redefined again and again while it runs. The other version differs in code and in lines. */
final class Shifting {
    private Shifting() {}

    static void pass(IntConsumer next, int depth) {
        same(next, depth);
    }

    private static void same(IntConsumer next, int depth) {
        next.accept(depth);
    }
}
