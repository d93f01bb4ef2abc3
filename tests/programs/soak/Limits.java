import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;

/**
 * Has more threads than it may have timers, opens most of the descriptors that it may have, and closes a
 * channel under a reader, which the JDK wakes with a queued signal.
 */
final class Limits implements Workload {
    private static final int THREADS = Integer.getInteger("soak.signals") * 5 / 4;
    private static final int FILES = Integer.getInteger("soak.descriptors") * 5 / 8;
    private static final int WOKEN_IN_A_ROUND = 100;
    private static final long WORK_NANOS = 1_000_000;

    private final Semaphore turns = new Semaphore(0, true);
    private final Semaphore done = new Semaphore(0);

    Limits() {
        for (int count = 0; count < THREADS; count++) {
            Thread thread = new Thread(this::takeTurns, "crowd");
            thread.setDaemon(true);
            thread.start();
        }
    }

    private void takeTurns() {
        while (true) {
            turns.acquireUninterruptibly();
            for (long start = System.nanoTime(); System.nanoTime() - start < WORK_NANOS; ) {
                Thread.onSpinWait();
            }
            done.release();
        }
    }

    @Override
    public void round(Random random) throws IOException, InterruptedException {
        turns.release(WOKEN_IN_A_ROUND);
        done.acquire(WOKEN_IN_A_ROUND);
        openFiles();
        closeUnderAReader();
    }

    private static void openFiles() throws IOException {
        List<FileInputStream> files = new ArrayList<>();
        while (files.size() < FILES) {
            files.add(new FileInputStream("/dev/null"));
        }
        for (FileInputStream file : files) {
            file.close();
        }
    }

    private static void closeUnderAReader() throws IOException, InterruptedException {
        Pipe pipe = Pipe.open();
        CountDownLatch started = new CountDownLatch(1);
        Thread reader = new Thread(() -> {
            started.countDown();
            try {
                Workload.expect("no bytes", pipe.source().read(ByteBuffer.allocate(1)));
            } catch (IOException e) {
                Workload.expect(true, e instanceof ClosedChannelException);
            }
        }, "blocked");
        reader.start();
        started.await();
        Thread.sleep(50);
        pipe.source().close();
        // JDK 21 and 25 lose the signal if the reader has yet to reach the system call.
        pipe.sink().close();
        reader.join();
    }
}
