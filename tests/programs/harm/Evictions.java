import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import stackglot.Stacks;

/**
 * The thread "host" loads Tenant from a folder, runs it and has it unloaded, again and again, while others
 * read that thread's stack. It ends with its input, but not before enough rounds.
 */
public final class Evictions {
    private static final int ROUNDS = 150;
    private static volatile boolean isWanted = true;
    private static volatile boolean wasSeen;

    public static void main(String[] arguments) throws Exception {
        URL[] folder = {Path.of(arguments[0]).toUri().toURL()};
        Thread host = new Thread(null, () -> {
            for (int round = 0; isWanted || round < ROUNDS; round++) {
                visit(folder);
                System.gc();
            }
        }, "host", 32 << 20);
        host.start();
        for (int index = 0; index < 4; index++) {
            new Thread(() -> watch(host)).start();
        }
        System.out.println("ready");
        System.in.read();
        isWanted = false;
        host.join();
        System.out.println(wasSeen ? "seen by Stacks.of" : "never seen");
    }

    private static void visit(URL[] folder) {
        try (URLClassLoader loader = new URLClassLoader(folder)) {
            ((Runnable) loader.loadClass("Tenant").getConstructor().newInstance()).run();
        } catch (ReflectiveOperationException | java.io.IOException e) {
            throw new AssertionError(e);
        }
    }

    private static void watch(Thread host) {
        while (host.isAlive()) {
            if (host.getState() != Thread.State.TIMED_WAITING) {
                LockSupport.parkNanos(150_000);
            } else if (Stacks.of(host, 10_000).frames().size() > 9000) {
                wasSeen = true;
            }
        }
    }
}
