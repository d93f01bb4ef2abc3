import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Sets off each trigger until its input ends, in Java 8. It prints the length of an exception's trace. */
public final class Triggers {
    private static final ReentrantLock LOCK = new ReentrantLock();
    static volatile Object litter;

    private Triggers() {}

    private static Throwable fail(int amount) {
        return new IllegalStateException("old");
    }

    private static void work() {
        while (true) {
            for (int count = 0; count < 20_000; count++) {
                litter = new long[16];
            }
            LOCK.lock();
            LockSupport.parkNanos(5_000_000);
            LOCK.unlock();
            synchronized (Triggers.class) {
                LockSupport.parkNanos(8_000_000);
            }
        }
    }

    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println(fail(1200).getStackTrace().length);
        for (int count = 0; count < 3; count++) {
            Thread thread = new Thread(Triggers::work);
            thread.setDaemon(true);
            thread.start();
        }
        System.in.read();
    }
}
