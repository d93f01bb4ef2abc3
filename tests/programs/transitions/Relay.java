import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import stackglot.Stacks;

/**
 * Two virtual threads are in {@code carry} by turns, and park in the same places every time. It prints how many
 * sets of stacks had both of them there.
 */
public final class Relay {
    private final Semaphore take = new Semaphore(0);
    private final Semaphore drop = new Semaphore(0);
    private final Semaphore dropped = new Semaphore(0);

    public static void main(String[] arguments) {
        List<Relay> relays = List.of(new Relay(), new Relay());
        List<Thread> runners = new ArrayList<>();
        List<Thread> all = new ArrayList<>();
        for (Relay relay : relays) {
            runners.add(Thread.startVirtualThread(relay::run));
            all.add(runners.getLast());
            // Reading these takes longer than a turn.
            for (int i = 0; i < 100; i++) {
                all.add(Thread.startVirtualThread(new Semaphore(0)::acquireUninterruptibly));
            }
        }
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                relays.forEach(Relay::turn);
            }
        });
        int[] sets = new int[3];
        while (sets[1] < 150) {
            var stacks = Stacks.of(all, 32);
            sets[(int) runners.stream().filter(runner -> stacks.get(runner).frames().toString().contains("carry")).count()]++;
        }
        System.out.println("both " + sets[2]);
    }

    private void turn() {
        take.release();
        LockSupport.parkNanos(500_000);
        drop.release();
        dropped.acquireUninterruptibly();
    }

    private void run() {
        while (true) {
            take.acquireUninterruptibly();
            carry();
            dropped.release();
        }
    }

    private void carry() {
        drop.acquireUninterruptibly();
    }
}
