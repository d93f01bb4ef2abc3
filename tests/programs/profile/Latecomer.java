import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.Semaphore;

/** At the first line of input it starts a thread, which allocates only after the second. */
public final class Latecomer {
    static volatile Object litter;

    private Latecomer() {}

    private static void allocate(Semaphore start) {
        start.acquireUninterruptibly();
        for (int count = 0; count < 100_000; count++) {
            litter = new byte[1000];
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Semaphore start = new Semaphore(0);
        System.out.println("ready");
        input.readLine();
        new Thread(() -> allocate(start)).start();
        System.out.println("started");
        input.readLine();
        start.release();
    }
}
