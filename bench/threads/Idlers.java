import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that are parked 20 to 59 calls deep, beside live data. If they are watched, one more thread
 * runs, and each line of input is answered with its longest stall since the last, in nanoseconds.
 *
 * <p>usage: Idlers platform|virtual THREADS HOLDERS_OF_MONITORS MEBIBYTES watched|alone
 */
public final class Idlers {
    /** With its header, this fills 64 bytes. */
    private record Link(Link next, long a, long b, long c, long d, long e, long f) {}

    private static final List<Link> LIVE = new ArrayList<>();
    private static final AtomicLong WAKINGS = new AtomicLong();
    private static final AtomicLong LONGEST_STALL = new AtomicLong();

    private Idlers() {}

    public static void main(String[] arguments) throws Exception {
        for (int mebibyte = 0; mebibyte < Integer.parseInt(arguments[3]); mebibyte++) {
            Link chain = null;
            for (int link = 0; link < (1 << 20) / 64; link++) {
                chain = new Link(chain, 1, 2, 3, 4, 5, 6);
            }
            LIVE.add(chain);
        }
        boolean isVirtual = arguments[0].equals("virtual");
        park(isVirtual ? virtualThreads() : Idlers::daemon, Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]));
        if (arguments[4].equals("watched")) {
            daemon(Idlers::watch).start();
        }
        System.out.println("ready");
        while (System.in.read() >= 0) {
            System.out.println(LONGEST_STALL.getAndSet(0));
        }
    }

    static List<Thread> park(ThreadFactory kind, int count, int holders) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            int path = index;
            Runnable idle = () -> turn(20 + path % 40, path);
            threads.add(kind.newThread(index < holders ? () -> hold(idle) : idle));
            threads.get(index).setName("idle-" + index);
            threads.get(index).start();
        }
        for (Thread thread : threads) {
            while (thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        return threads;
    }

    /** Has each of them run, and park again. */
    static void stir(List<Thread> threads) {
        long enough = WAKINGS.get() + threads.size();
        threads.forEach(LockSupport::unpark);
        while (WAKINGS.get() < enough || threads.stream().anyMatch(thread -> thread.getState() != Thread.State.WAITING)) {
            LockSupport.parkNanos(200_000);
        }
    }

    static Thread daemon(Runnable work) {
        Thread thread = new Thread(work);
        thread.setDaemon(true);
        return thread;
    }

    static void watch() {
        for (long before = System.nanoTime(), now; ; before = now) {
            now = System.nanoTime();
            if (now - before > LONGEST_STALL.get()) {
                LONGEST_STALL.set(now - before);
            }
        }
    }

    private static ThreadFactory virtualThreads() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
    }

    private static void hold(Runnable work) {
        synchronized (work) {
            work.run();
        }
    }

    /** The bits of {@code path} choose the calls, so that stacks differ. */
    private static void turn(int depth, int path) {
        while (depth <= 0) {
            LockSupport.park();
            WAKINGS.incrementAndGet();
        }
        if (path % 2 == 0) {
            turn(depth - 1, path / 2);
        } else {
            detour(depth - 1, path / 2);
        }
    }

    private static void detour(int depth, int path) {
        turn(depth - 1, path);
    }
}
