import java.io.IOException;
import java.util.concurrent.locks.LockSupport;

/** Keeps one thread in each state, and a crowd parked, until standard input ends. usage: States CROWD */
public final class States {
    private static final Object HELD = new Object();
    private static volatile long turns;

    private States() {}

    private static void run() {
        while (true) {
            turns = turns + 1;
        }
    }

    private static void block() {
        synchronized (HELD) {
            turns = 0;
        }
    }

    private static void park() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void nap() {
        while (true) {
            LockSupport.parkNanos(7_000_000);
        }
    }

    private static void start(String name, Runnable task) {
        Thread thread = new Thread(null, task, name, 256 << 10);
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] arguments) throws IOException {
        for (int index = Integer.parseInt(arguments[0]); index > 0; index--) {
            start("crowd", States::park);
        }
        synchronized (HELD) {
            long start = System.nanoTime();
            start("run", States::run);
            start("block", States::block);
            start("park", States::park);
            start("nap", States::nap);
            System.out.println("ready");
            System.in.readAllBytes();
            System.out.println(System.nanoTime() - start);
            System.exit(0);
        }
    }
}
