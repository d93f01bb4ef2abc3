import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import stackglot.Stacks;

/**
 * Virtual threads that keep mounting and unmounting while they call {@code getState}, {@code toString}
 * and {@code unpark} on each other, which take the other's locks. JDK 17 has platform threads do it.
 */
final class Peers implements Workload {
    private static final int THREADS = 3;
    private static final long ROUND_NANOS = 300_000_000;
    static volatile Object answer;

    private final ThreadFactory factory = factory();
    private volatile boolean running;

    private static ThreadFactory factory() {
        if (Runtime.version().feature() < 21) {
            return Executors.defaultThreadFactory();
        }
        try {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            return (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    @Override
    public void round(Random random) throws InterruptedException {
        List<Thread> peers = new ArrayList<>();
        for (int count = 0; count < THREADS; count++) {
            peers.add(factory.newThread(() -> work(peers)));
        }
        running = true;
        peers.forEach(Thread::start);
        Thread asker = new Thread(() -> {
            while (running) {
                ask(peers);
            }
        }, "asker");
        asker.start();
        for (long start = System.nanoTime(); System.nanoTime() - start < ROUND_NANOS; Thread.sleep(10)) {
            Workload.expect(THREADS, Stacks.of(peers, 16).size());
            answer = Stacks.ofWithLocals(asker, 4);
        }
        running = false;
        asker.join();
        for (Thread peer : peers) {
            peer.join();
        }
    }

    private void work(List<Thread> peers) {
        for (int turn = 0; running; turn++) {
            ask(peers);
            if (turn % 16 == 0) {
                LockSupport.parkNanos(50_000);
            } else {
                Thread.yield();
            }
        }
    }

    private static void ask(List<Thread> peers) {
        for (Thread peer : peers) {
            answer = peer.getState();
            answer = peer.toString();
            LockSupport.unpark(peer);
        }
    }
}
