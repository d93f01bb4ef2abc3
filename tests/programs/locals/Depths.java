import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Stops on stacks that are deep, heavy, nearly full or virtual. */
public final class Depths {
    private Depths() {}

    static int descend(String place, int left, Object load) {
        if (left == 0) {
            Stop.at(place);
            return 0;
        }
        return descend(place, left - 1, load) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        descend("deep", 200, null);
        descend("too deep", 4200, null);

        String[] row = new String[8];
        Arrays.fill(row, "x".repeat(300));
        descend("heavy", 100, new Object[] {row, row, row, row});

        // The C library gives a new thread the larger stack of one that has ended, so those are used up.
        for (int spare = 0; spare < 8; spare++) {
            Thread holder = new Thread(null, java.util.concurrent.locks.LockSupport::park, "holder", 160 * 1024);
            holder.setDaemon(true);
            holder.start();
        }
        Thread small = new Thread(null, () -> descend("small", 1, null), "small", 160 * 1024);
        small.start();
        small.join();

        if (Runtime.version().feature() >= 21) {
            Object executor = Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
            ((ExecutorService) executor).submit(() -> descend("virtual", 1, null)).get();
        }
    }
}
