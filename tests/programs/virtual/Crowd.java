import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;

/**
 * Parked virtual threads, half of them an executor's, and one that stays on its carrier with a lock.
 * It prints the trace of a parked one, and ends with its input.
 */
public final class Crowd {
    static final class Ticket {}

    private static final CountDownLatch NEVER = new CountDownLatch(1);

    public static void main(String[] arguments) throws Exception {
        List<Thread> parked = new ArrayList<>();
        ThreadFactory named = Thread.ofVirtual().name("parked-", 0).factory();
        ThreadFactory listed = work -> {
            parked.add(named.newThread(work));
            return parked.getLast();
        };
        ExecutorService executor = Executors.newThreadPerTaskExecutor(listed);
        for (int index = 0; index < Integer.parseInt(arguments[0]); index += 2) {
            listed.newThread(Crowd::queue).start();
            executor.execute(Crowd::queue);
        }
        for (Thread thread : parked) {
            while (thread.getState() != Thread.State.WAITING) {
                Thread.sleep(1);
            }
        }
        CountDownLatch mounted = new CountDownLatch(1);
        Thread.ofVirtual().name("mounted").start(() -> occupy(mounted));
        mounted.await();
        List<String> calls = new ArrayList<>();
        for (StackTraceElement call : parked.getFirst().getStackTrace()) {
            calls.add("java %s.%s %s:%d".formatted(call.getClassName(), call.getMethodName(), call.getFileName(), call.getLineNumber()));
        }
        System.out.println(String.join("\t", calls));
        System.in.read();
    }

    private static void queue() {
        try {
            NEVER.await();
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    private static void occupy(CountDownLatch mounted) {
        synchronized (new Ticket()) {
            mounted.countDown();
            while (NEVER.getCount() > 0) {
                Thread.onSpinWait();
            }
        }
    }
}
