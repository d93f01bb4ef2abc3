import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.stream.Stream;
import stackglot.Stacks;

/**
 * On JDK 21, an interrupt closes a channel under a lock that the interrupted virtual thread needs in order to
 * unmount. Here the closing waits for the main thread, which reads that thread's stack meanwhile.
 */
public final class Closer extends AbstractInterruptibleChannel {
    private final CountDownLatch begun = new CountDownLatch(1);
    private volatile boolean isClosing;

    public static void main(String[] arguments) throws InterruptedException {
        Stacks.of(Thread.currentThread(), 1);
        Closer channel = new Closer();
        List<Thread> parked = Stream.generate(() -> Thread.startVirtualThread(new Semaphore(0)::acquireUninterruptibly)).limit(2).toList();
        Thread reader = Thread.startVirtualThread(channel::read);
        channel.begun.await();
        synchronized (Closer.class) {
            new Thread(reader::interrupt).start();
            while (!channel.isClosing) {
                Thread.sleep(1);
            }
            Thread.sleep(200);
            Stacks.of(reader, 8);
            Stacks.of(List.of(reader, Thread.currentThread()), 8);
            Stacks.of(parked, 8);
            // Other virtual threads must still be able to mount.
            Thread.startVirtualThread(() -> { }).join();
        }
        reader.join();
        System.out.println("ended");
    }

    private void read() {
        begin();
        begun.countDown();
        while (!isClosing) {
            Thread.onSpinWait();
        }
        Thread.yield();
    }

    @Override
    protected void implCloseChannel() {
        isClosing = true;
        synchronized (Closer.class) {
            isClosing = true;
        }
    }
}
