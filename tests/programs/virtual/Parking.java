import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/**
 * Virtual threads that make an exception after a park, when their older frames are still on the heap.
 * Each message is the thread's carrier and then its own trace, with tabs between.
 */
public final class Parking {
    static final class Probe extends RuntimeException {
        private static final long serialVersionUID = 1;

        Probe(String message) {
            super(message);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int rounds = Integer.parseInt(arguments[0]);
        for (int round = 0; round < rounds; round++) {
            int depth = round % 10 * 12;
            int parkAt = round % 3 * depth / 2;
            Thread.ofVirtual().name("light-" + round).start(() -> descend(depth, parkAt)).join();
        }
    }

    private static void descend(int depth, int parkAt) {
        if (depth == parkAt) {
            LockSupport.parkNanos(200_000);
        }
        if (depth > 0) {
            descend(depth - 1, parkAt);
        } else {
            new Probe(describe(Thread.currentThread().getStackTrace())).getMessage();
        }
    }

    private static String describe(StackTraceElement[] trace) {
        String self = Thread.currentThread().toString();
        return Arrays.stream(trace)
                .skip(1)
                .map(call -> "java %s.%s %s:%d".formatted(call.getClassName(), call.getMethodName(), call.getFileName(), call.getLineNumber()))
                .collect(Collectors.joining("\t", self.substring(self.indexOf('@') + 1) + "\t", ""));
    }
}
