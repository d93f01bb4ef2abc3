import java.nio.file.Path;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Climbs one ladder of calls under stepper.c, while another thread keeps stopping it at its next poll. */
public final class Ladder {
    private static final Lock LOCK = new ReentrantLock();
    private static final RuntimeException SLIP = new IllegalStateException();
    private static Object kept;
    private static volatile int climbs;

    private Ladder() {}

    private static native void step(int steps);

    private static native boolean isStepping();

    private static int rung0(int n) {
        return rung1(n) + 1;
    }

    private static int rung1(int n) {
        return rung2(n) + 1;
    }

    private static int rung2(int n) {
        try {
            return rung3(n, n, n, n, n, n, n, n) + 1;
        } catch (IllegalStateException slip) {
            return 0;
        }
    }

    private static int rung3(int a, int b, int c, int d, int e, int f, int g, int h) {
        return rung4(a | b | c | d | e | f | g | h) + 1;
    }

    private static synchronized int rung4(int n) {
        kept = n % 4 == 0 ? new int[1] : kept;
        return rung5(n) + 1;
    }

    private static int rung5(int n) {
        return rung6(n) + 1;
    }

    private static int rung6(int n) {
        if (n % 8 == 1) {
            LOCK.lock();
            LOCK.unlock();
        } else if (n % 64 == 2) {
            throw SLIP;
        }
        return n;
    }

    private static void climb() {
        while (isStepping()) {
            rung0(climbs++);
        }
    }

    @SuppressWarnings("restricted")
    public static void main(String[] arguments) {
        System.load(Path.of("libstepper.so").toAbsolutePath().toString());
        for (int n = 0; n < 100_000; n++) {
            rung0(n);
            climb();
        }
        Thread stopper = new Thread(() -> {
            while (true) {
                for (int last = climbs; climbs == last; ) {
                    LockSupport.parkNanos(2_000_000);
                }
                System.gc();
            }
        });
        stopper.setDaemon(true);
        stopper.start();
        step(Integer.parseInt(arguments[0]));
        climb();
    }
}
