import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** A virtual thread and one of the given kind, in a deadlock over a monitor and a lock. It ends with its input. */
public final class Standoff {
    static final class Door {}

    public static void main(String[] arguments) throws Exception {
        Door door = new Door();
        ReentrantLock lock = new ReentrantLock();
        Phaser both = new Phaser(2);
        Thread left = Thread.ofVirtual().name("left").start(() -> {
            synchronized (door) {
                both.arriveAndAwaitAdvance();
                lock.lock();
            }
        });
        Thread.Builder second = arguments[0].equals("virtual") ? Thread.ofVirtual() : Thread.ofPlatform().daemon();
        Thread right = second.name("right").start(() -> {
            lock.lock();
            both.arriveAndAwaitAdvance();
            synchronized (door) {
                lock.unlock();
            }
        });
        while (!lock.hasQueuedThread(left) || left.getState() != Thread.State.WAITING || right.getState() != Thread.State.BLOCKED) {
            Thread.sleep(1);
        }
        System.out.println("ready");
        System.in.read();
    }
}
