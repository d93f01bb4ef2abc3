import java.lang.management.ManagementFactory;
import java.util.concurrent.locks.LockSupport;

/** Says how much work each round of a program does, and ends it after some CPU time. */
public final class Pace {
    private static final long MILLISECOND = 1_000_000;
    private static final long PHASE = Long.getLong("phase", 2000) * MILLISECOND;
    /** On an emulated machine, a short round is mostly the cost of starting it. */
    private static final long SLOWDOWN = Long.getLong("slowdown", 1);
    /** Kept from one phase to the next. */
    private static double unitsPerNanosecond = 1e-7;

    private final long round;
    private final boolean sleeps;
    private final long start = now();
    private long last = start;
    private int units;

    private Pace(long round, boolean sleeps) {
        this.round = round * SLOWDOWN;
        this.sleeps = sleeps;
    }

    public static Pace steady() {
        return new Pace(11 * MILLISECOND, false);
    }

    /** Bursts that are much shorter than a tick of the kernel. */
    public static Pace bursts() {
        return new Pace(MILLISECOND, true);
    }

    private static long now() {
        long own = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        // A virtual thread has no such clock.
        return own < 0 ? System.nanoTime() : own;
    }

    /** The work for the next round, or 0 at the end. */
    public int next() {
        long now = now();
        if (units > 0) {
            unitsPerNanosecond = 0.8 * unitsPerNanosecond + 0.2 * units / Math.max(now - last, round / 4);
        }
        if (sleeps) {
            LockSupport.parkNanos(300_000);
        }
        last = now();
        units = (int) Math.max(1, unitsPerNanosecond * round);
        return now - start < PHASE ? units : 0;
    }
}
