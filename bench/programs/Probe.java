/** An exception with no trace of its own, so that making one costs just what the agent adds. */
@SuppressWarnings("serial")
public final class Probe extends RuntimeException {
    static volatile Probe kept;

    private Probe() {
        super(null, null, false, false);
    }

    public static void make(int times) {
        for (int index = 0; index < times; index++) {
            kept = new Probe();
        }
    }
}
