/** An exception with no trace of its own, so that making one costs just what the agent adds. */
@SuppressWarnings("serial")
public final class Probe extends RuntimeException {
    private static final long[] BALLAST = new long[(2 << 20) / 8];

    static volatile Probe kept;

    private Probe() {
        super(null, null, false, false);
    }

    /** Pushes everything else out of the processor's nearest caches. */
    public static void chill() {
        for (int index = 0; index < BALLAST.length; index += 8) {
            BALLAST[index]++;
        }
    }

    /** The time of one, by the wall clock. */
    public static long makeWhenCold() {
        chill();
        long start = System.nanoTime();
        kept = new Probe();
        return System.nanoTime() - start;
    }

    public static void make(int times) {
        for (int index = 0; index < times; index++) {
            kept = new Probe();
        }
    }
}
