import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import stackglot.Stacks;

/**
 * With jdk.tracePinnedThreads, the JDK prints to System.out halfway through unmounting a virtual thread.
 * This stream makes an exception there, reads stacks, and then waits for a thread that reads its own.
 */
public final class Printer extends OutputStream {
    private final CountDownLatch printing = new CountDownLatch(1);
    private volatile boolean wasRead;

    public static void main(String[] arguments) throws InterruptedException {
        PrintStream out = System.out;
        Printer printer = new Printer();
        Stacks.of(Thread.currentThread(), 1);
        System.setOut(new PrintStream(printer));
        Thread pinned = Thread.startVirtualThread(() -> {
            synchronized (Printer.class) {
                LockSupport.parkNanos(1_000_000);
            }
        });
        printer.printing.await();
        Stacks.of(List.of(pinned, Thread.currentThread()), 8);
        printer.wasRead = true;
        pinned.join();
        out.println("ended");
    }

    @Override
    public void write(int unused) {
        if (printing.getCount() > 0) {
            new UnsupportedOperationException("in transition").hashCode();
            Stacks.capture(8);
            Stacks.of(Thread.currentThread(), 8);
            printing.countDown();
        }
        while (!wasRead) {
            Thread.onSpinWait();
        }
    }
}
