import java.util.List;
import java.util.function.IntSupplier;
import stackglot.Stack;
import stackglot.Stacks;

/**
 * {@code Stacks.of} beside {@link Thread#getAllStackTraces}, by the wall clock, since the JVM's own
 * threads do some of the work.
 *
 * <p>usage: Snapshots RUNNING_THREADS
 */
public final class Snapshots {
    private static final int THREADS = 200;
    private static final int CALLS = 5;

    private Snapshots() {}

    public static void main(String[] arguments) throws InterruptedException {
        int running = Integer.parseInt(arguments[0]);
        List<Thread> threads = Idlers.park(Idlers::daemon, THREADS - running);
        while (threads.size() < THREADS) {
            threads.add(Idlers.daemon(Idlers::watch));
            threads.get(threads.size() - 1).start();
        }
        if (!Stacks.isAgentLoaded()) {
            throw new AssertionError("there is no agent");
        }
        IntSupplier peer = () -> Thread.getAllStackTraces().size();
        IntSupplier named = () -> {
            int frames = 0;
            for (Stack stack : Stacks.of(threads, 1024).values()) {
                frames += stack.frames().size();
            }
            return frames / 20;
        };
        Rounds rounds = new Rounds().add("peer", () -> time(peer)).add("peer-again", () -> time(peer));
        rounds.add("ours", () -> time(() -> Stacks.of(threads, 1024).size()));
        rounds.add("named", () -> time(named)).run(30, 40);
    }

    private static double time(IntSupplier snapshot) {
        long start = System.nanoTime();
        for (int call = 0; call < CALLS; call++) {
            if (snapshot.getAsInt() < THREADS) {
                throw new AssertionError("some stacks are missing");
            }
        }
        return (double) (System.nanoTime() - start) / CALLS;
    }
}
