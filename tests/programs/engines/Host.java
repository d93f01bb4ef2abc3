import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;

/** What a script has of Java, under the name {@code host}. */
public final class Host {
    /** Waits until standard input has a line or ends. */
    public String pause() throws IOException {
        System.out.println("paused");
        System.in.read();
        return "";
    }

    /** Makes an exception where the script is. */
    public String mark(String message) {
        return new IllegalStateException(message).getMessage();
    }

    /** Allocates an array that no sampler misses. */
    public int allocate() {
        return new short[1 << 22].length;
    }

    /** Waits for a monitor that another thread holds. */
    public String contend() throws InterruptedException {
        Thread waiter = Thread.currentThread();
        var isHeld = new java.util.concurrent.atomic.AtomicBoolean();
        Thread holder = new Thread(() -> {
            synchronized (this) {
                isHeld.set(true);
                while (waiter.getState() != Thread.State.BLOCKED) {
                    Thread.yield();
                }
                java.util.concurrent.locks.LockSupport.parkNanos(20_000_000);
            }
        });
        holder.start();
        while (!isHeld.get()) {
            Thread.yield();
        }
        synchronized (this) {
            return "";
        }
    }

    /** On a virtual thread if the property {@code virtual} is set. */
    static void run(Callable<?> script) throws Exception {
        var task = new FutureTask<>(script);
        if (Boolean.getBoolean("virtual")) {
            Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        } else {
            task.run();
        }
        task.get();
    }
}
