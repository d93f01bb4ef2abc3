import java.io.IOException;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Threads that are stuck in every way. It prints "ready", and then "ok" for each byte of input: after
 * an "s" one more thread spins, after a "q" some take turns at locks, and a "t" throws.
 */
public final class Stuck {
    static final class Outer {}

    static final class Inner {}

    static final class Bell {}

    static final class Fork {}

    private static final Outer OUTER = new Outer();
    private static final ReentrantLock GATE = new ReentrantLock();
    private static volatile long spins;

    interface Work {
        void run() throws Exception;
    }

    public static void main(String[] arguments) throws IOException {
        await(start("holder", Stuck::holdTwo), Thread.State.TIMED_WAITING);
        await(start("blocked", Stuck::enter), Thread.State.BLOCKED);
        await(start("waiter", Stuck::waitForBell), Thread.State.WAITING);
        await(start("keeper", () -> keep(GATE)), Thread.State.TIMED_WAITING);
        await(start("parked", GATE::lock), Thread.State.WAITING);
        await(start("shopper", () -> pay("Ada", 42, "hunter2")), Thread.State.TIMED_WAITING);
        await(start("odd \033[2J\n😀", Stuck::rest), Thread.State.TIMED_WAITING);
        for (int index = 0; index < 20; index++) {
            await(start("pool-" + index, Stuck::idle), Thread.State.WAITING);
        }
        deadlock();
        System.out.println("ready");
        for (int command; (command = System.in.read()) >= 0; ) {
            if (command == 's') {
                start("spinner", Stuck::spin);
            } else if (command == 'q') {
                takeTurns();
            } else if (command == 't') {
                new IllegalStateException("asked for").getMessage();
            } else {
                System.out.println("ok");
            }
        }
    }

    /** A cycle through two monitors and a {@link ReentrantLock}, and a thread that only waits for it. */
    private static void deadlock() {
        Fork first = new Fork();
        Fork second = new Fork();
        ReentrantLock third = new ReentrantLock();
        CyclicBarrier seated = new CyclicBarrier(3);
        Thread a = start("diner-a", () -> with(first, () -> then(seated, () -> with(second, () -> {}))));
        Thread b = start("diner-b", () -> with(second, () -> then(seated, third::lock)));
        Thread c = start("diner-c", () -> {
            third.lock();
            then(seated, () -> with(first, () -> {}));
        });
        await(a, Thread.State.BLOCKED);
        await(c, Thread.State.BLOCKED);
        while (!third.hasQueuedThread(b)) {
            Thread.yield();
        }
        await(b, Thread.State.WAITING);
        await(start("onlooker", () -> with(first, () -> {})), Thread.State.BLOCKED);
    }

    /** Read at different moments, two of these can each seem to wait for the other. */
    private static void takeTurns() {
        Fork fork = new Fork();
        ReentrantLock fair = new ReentrantLock(true);
        for (int index = 0; index < 3; index++) {
            start("turn-monitor", () -> {
                while (true) {
                    with(fork, () -> LockSupport.parkNanos(100_000));
                    Thread.yield();
                }
            });
            start("turn-lock", () -> {
                while (true) {
                    fair.lock();
                    LockSupport.parkNanos(100_000);
                    fair.unlock();
                }
            });
        }
    }

    private static void with(Object lock, Work work) throws Exception {
        synchronized (lock) {
            work.run();
        }
    }

    private static void then(CyclicBarrier barrier, Work work) throws Exception {
        barrier.await();
        work.run();
    }

    private static void holdTwo() throws Exception {
        synchronized (OUTER) {
            with(new Inner(), Stuck::rest);
        }
    }

    private static void enter() {
        synchronized (OUTER) {
            throw new AssertionError("the holder has let go");
        }
    }

    private static void waitForBell() throws Exception {
        Bell bell = new Bell();
        with(bell, bell::wait);
    }

    private static void keep(ReentrantLock lock) throws InterruptedException {
        lock.lock();
        rest();
    }

    private static void pay(String customer, int amount, String password) throws InterruptedException {
        rest();
        System.out.println(customer + amount + password);
    }

    private static void rest() throws InterruptedException {
        Thread.sleep(Integer.MAX_VALUE);
    }

    private static void idle() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void spin() {
        while (true) {
            spins++;
        }
    }

    private static Thread start(String name, Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** Twice, since a thread can pass through a state on its way. */
    private static void await(Thread thread, Thread.State state) {
        for (int seen = 0; seen < 2; seen = thread.getState() == state ? seen + 1 : 0) {
            LockSupport.parkNanos(2_000_000);
        }
    }
}
