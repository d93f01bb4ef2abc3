/** Two recursions that differ only in that a plugin has a read attached to the frames of `a`. */
public final class Nodes {
    private static final int DEPTH = 100;
    private static final int COUNT = 2000;

    private static int count;

    private final Nodes next;
    private final int line;

    private Nodes(int depth) {
        next = depth > 1 ? new Nodes(depth - 1) : null;
        line = depth;
    }

    /** Uses its variables after the call, so that the JIT keeps them. */
    private double a(int pc) {
        return (next == null ? captured() : next.a(pc + 1)) + (pc & line >> 16);
    }

    private double b(int pc) {
        return (next == null ? captured() : next.b(pc + 1)) + (pc & line >> 16);
    }

    private static double captured() {
        long start = Rounds.now();
        Probe.make(count);
        return (double) (Rounds.now() - start) / COUNT;
    }

    public static void main(String[] arguments) {
        Nodes root = new Nodes(DEPTH);
        for (int round = 0; round < 20_000; round++) {
            count = round % 1000 == 0 ? 1 : 0;
            root.a(0);
            root.b(0);
        }
        count = COUNT;
        new Rounds()
                .addCaptures("read", COUNT, () -> root.a(0))
                .addCaptures("unread", COUNT, () -> root.b(0))
                .addCaptures("unread-again", COUNT, () -> root.b(0))
                .run(5, 15);
    }
}
