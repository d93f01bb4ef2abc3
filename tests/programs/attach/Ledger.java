import java.io.IOException;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Threads that work out one sum again and again, by way of exceptions, a lock and garbage. For each
 * line of input, it waits for a few more rounds and prints every sum that has come out.
 */
public final class Ledger {
    private static final Set<Long> SUMS = new ConcurrentSkipListSet<>();
    private static final AtomicLong ROUNDS = new AtomicLong();

    public static void main(String[] arguments) throws IOException {
        for (int index = 0; index < 3; index++) {
            Thread clerk = new Thread(Ledger::work, "clerk-" + index);
            clerk.setDaemon(true);
            clerk.start();
        }
        while (System.in.read() >= 0) {
            for (long enough = ROUNDS.get() + 30; ROUNDS.get() < enough; ) {
                LockSupport.parkNanos(1_000_000);
            }
            System.gc();
            System.out.println(SUMS);
        }
    }

    private static void work() {
        while (true) {
            SUMS.add(sum());
            ROUNDS.incrementAndGet();
            LockSupport.parkNanos(2_000_000);
        }
    }

    private static long sum() {
        TreeMap<String, Integer> entries = new TreeMap<>();
        for (int entry = 0; entry < 200; entry++) {
            try {
                entries.put("entry " + entry, amount(entry));
            } catch (NumberFormatException e) {
                entries.put(e.getMessage(), e.getStackTrace().length);
            }
        }
        return entries.hashCode();
    }

    private static synchronized int amount(int entry) {
        return Integer.parseInt(entry % 20 == 0 ? entry + "?" : entry + "0");
    }
}
