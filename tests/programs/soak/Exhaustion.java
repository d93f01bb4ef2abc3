import java.util.concurrent.CountDownLatch;
import stackglot.Stacks;

/** Fills the heap to its last bytes, again and again, while it throws and asks for stacks. */
public final class Exhaustion {
    private static final int TIMES = 3;
    private static Object[] hoard;

    private Exhaustion() {}

    public static void main(String[] arguments) throws InterruptedException {
        CountDownLatch done = new CountDownLatch(1);
        // Classes are initialised while there is room.
        work();
        Thread other = new Thread(() -> {
            while (done.getCount() > 0) {
                attempt();
            }
        });
        done.getCount();
        other.start();
        for (int time = 0; time < TIMES; time++) {
            for (int size = 1 << 16; size > 0; size /= 16) {
                fill(size);
                attempt();
            }
            hoard = null;
        }
        done.countDown();
        other.join();
        Witness.compare(0);
        System.out.println(new IllegalStateException("recovered").getMessage());
    }

    private static void fill(int size) {
        try {
            while (true) {
                hoard = new Object[] {hoard, new byte[size]};
            }
        } catch (OutOfMemoryError full) {
            return;
        }
    }

    private static void attempt() {
        try {
            work();
            Thread.sleep(5);
        } catch (OutOfMemoryError | InterruptedException full) {
            return;
        }
    }

    private static void work() {
        Stacks.mark("full");
        Workload.expect(false, Stacks.capture(8).frames().isEmpty());
        Stairs.tour(16, 17);
    }
}
