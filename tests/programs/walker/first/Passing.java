import java.util.function.IntConsumer;
import java.util.function.ObjIntConsumer;

/** Loaded afresh by each short-lived loader: compiled, then dropped with its code. */
public final class Passing implements ObjIntConsumer<IntConsumer> {
    private int calls;

    public Passing() {}

    @Override
    public void accept(IntConsumer next, int depth) {
        // By then this is compiled, so a stub of the JVM's loads and initialises the class.
        if (++calls == 400) {
            Late.touch();
        }
        inner(next, depth);
    }

    private static void inner(IntConsumer next, int depth) {
        next.accept(depth);
    }

    private static final class Late {
        static {
            Probe.compare(3);
        }

        static void touch() {}
    }
}
