import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import stackglot.Stacks;

/**
 * Again and again, one virtual thread unmounts while another, which is interrupting it, parks in the closing of
 * its channel. Sets of stacks are read meanwhile.
 */
public final class Interrupts extends AbstractInterruptibleChannel {
    private volatile boolean hasBegun;
    private volatile boolean isClosing;

    public static void main(String[] arguments) throws InterruptedException {
        List<Thread> parked = Stream.generate(() -> Thread.startVirtualThread(new Semaphore(0)::acquireUninterruptibly)).limit(2).toList();
        Thread.ofPlatform().daemon().start(() -> {
            while (true) {
                Stacks.of(parked, 4);
            }
        });
        for (long end = System.nanoTime() + 4_000_000_000L; System.nanoTime() < end; ) {
            Interrupts channel = new Interrupts();
            Thread reader = Thread.startVirtualThread(channel::read);
            while (!channel.hasBegun) {
                Thread.yield();
            }
            Thread.startVirtualThread(reader::interrupt).join();
            reader.join();
        }
        System.out.println("ended");
    }

    private void read() {
        begin();
        hasBegun = true;
        for (long end = System.nanoTime() + 5_000_000; !isClosing && System.nanoTime() < end; ) {
            Thread.onSpinWait();
        }
        Thread.yield();
    }

    @Override
    protected void implCloseChannel() {
        isClosing = true;
        for (long end = System.nanoTime() + 50_000; System.nanoTime() < end; ) {
            Thread.onSpinWait();
        }
        LockSupport.parkNanos(100_000);
    }
}
