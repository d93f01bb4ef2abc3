import java.util.ArrayList;
import java.util.List;

/** Keeps 1 in 200 of its orders, while a batch that outgrows the young generation is replaced again and again. */
public final class Leak {
    private static final int SIZE = 1008;
    private static final int HEADER = 16;
    private static final List<long[]> KEPT = new ArrayList<>();
    private static byte[][] batch;
    private static volatile Object last;

    private Leak() {}

    public static void main(String[] arguments) throws InterruptedException {
        int orders = Integer.parseInt(arguments[0]);
        for (int number = 0; number < orders; number++) {
            long[] order = order();
            if (number % 200 == 0) {
                KEPT.add(order);
            }
            if (number % (orders / 8) == 0 && number < orders / 2) {
                fill(Integer.parseInt(arguments[1]));
            } else if (number == orders / 2) {
                batch = null;
            }
        }
        // Time for the collector, as a program that leaks has.
        Thread.sleep(Long.parseLong(arguments[2]));
        System.out.println("kept " + (long) KEPT.size() * (SIZE + HEADER));
    }

    private static long[] order() {
        long[] order = new long[SIZE / Long.BYTES];
        last = order;
        return order;
    }

    private static void fill(int count) {
        batch = new byte[count][];
        for (int index = 0; index < count; index++) {
            batch[index] = new byte[SIZE];
        }
    }
}
