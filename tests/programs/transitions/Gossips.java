import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import stackglot.Stacks;

/**
 * Virtual threads mount and unmount without end, while others take the locks that they need for that.
 * For each line of input it reads them all with {@link Stacks#of}, waits until they have moved, and answers.
 */
public final class Gossips {
    private static final AtomicLong STEPS = new AtomicLong();
    private static volatile Object heard;

    public static void main(String[] arguments) throws Exception {
        List<Thread> hoppers = Stream.generate(() -> Thread.ofVirtual().start(Gossips::hop)).limit(3).toList();
        Thread gossip = Thread.ofPlatform().daemon().name("gossip").start(() -> gossip(hoppers));
        Thread counter = Thread.ofPlatform().daemon().name("counter").start(() -> count(4711));
        List<Thread> all = Stream.concat(hoppers.stream(), Stream.of(gossip, counter)).toList();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        while (input.readLine() != null) {
            long read = Stacks.of(all, 16).values().stream().filter(stack -> !stack.frames().isEmpty()).count();
            Stacks.ofWithLocals(gossip, 16);
            for (long before = STEPS.get(); STEPS.get() < before + 100; ) {
                LockSupport.parkNanos(100_000);
            }
            System.out.println("read " + read);
        }
    }

    private static void hop() {
        while (true) {
            STEPS.incrementAndGet();
            Thread.currentThread().interrupt();
            Thread.yield();
            Thread.interrupted();
            synchronized (STEPS) {
                heard = new IllegalStateException();
            }
        }
    }

    private static void gossip(List<Thread> hoppers) {
        while (true) {
            for (Thread hopper : hoppers) {
                heard = hopper.getState();
                heard = hopper.toString();
                LockSupport.unpark(hopper);
            }
            synchronized (STEPS) {
                heard = null;
            }
        }
    }

    private static int count(int ticket) {
        while (STEPS.get() >= 0) {
            tally();
        }
        return ticket;
    }

    private static void tally() {
        for (int step = 0; step < 100_000; step++) {
            heard = null;
        }
    }
}
