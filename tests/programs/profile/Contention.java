import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/** Has a thread wait for each kind of lock, and prints the nanoseconds that it measured. usage: Contention [virtual] */
public final class Contention {
    private static final class Ledger {}

    private static final Ledger LEDGER = new Ledger();

    private interface Section {
        void run(Runnable inside);
    }

    private Contention() {}

    private static void synchronize(Runnable inside) {
        synchronized (LEDGER) {
            inside.run();
        }
    }

    private static Section of(Lock lock) {
        return inside -> {
            lock.lock();
            inside.run();
            lock.unlock();
        };
    }

    private static Thread start(boolean isVirtual, Runnable task) throws Exception {
        if (isVirtual) {
            return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        }
        Thread thread = new Thread(task);
        thread.start();
        return thread;
    }

    private static void contend(String name, boolean isVirtual, Section section) throws Exception {
        long[] waited = {0};
        for (int again = 0; again < 4; again++) {
            Thread[] waiter = {null};
            CountDownLatch held = new CountDownLatch(1);
            Runnable enter = () -> waited[0] += System.nanoTime();
            waiter[0] = start(isVirtual, () -> {
                await(held);
                waited[0] -= System.nanoTime();
                section.run(enter);
            });
            section.run(() -> {
                held.countDown();
                pause();
            });
            waiter[0].join();
        }
        System.out.println(name + " " + waited[0]);
    }

    private static void await(CountDownLatch latch) {
        try {
            latch.await();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    private static void pause() {
        try {
            Thread.sleep(120);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        boolean isVirtual = arguments.length > 0;
        contend(Ledger.class.getName(), isVirtual, Contention::synchronize);
        contend(ReentrantLock.class.getName(), isVirtual, of(new ReentrantLock()));
        contend(ReentrantReadWriteLock.class.getName(), isVirtual, of(new ReentrantReadWriteLock().writeLock()));
        contend(StampedLock.class.getName(), isVirtual, of(new StampedLock().asWriteLock()));
    }
}
