import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/** Many threads allocate next to nothing, while one causes collections. Prints the bytes of each kind. */
public final class Quiet {
    private static final AtomicLong BEATS = new AtomicLong();
    private static volatile Object kept;
    private static volatile boolean isOver;

    private Quiet() {}

    private static void beat() {
        while (!isOver) {
            kept = new long[2];
            BEATS.incrementAndGet();
            LockSupport.parkNanos(10_000_000);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int index = 0; index < 50; index++) {
            threads.add(new Thread(Quiet::beat));
            threads.get(index).start();
        }
        long garbage = 0;
        for (; garbage < 4L << 30; garbage += 1024) {
            kept = new byte[1024 - 16];
        }
        isOver = true;
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("beats " + BEATS.get() * 32);
        System.out.println("garbage " + garbage);
    }
}
