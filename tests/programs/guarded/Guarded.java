import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.Permission;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import stackglot.Scope;
import stackglot.Stacks;

/**
 * Runs under a security manager that refuses and records. For each line of input it sets off every
 * trigger and uses the API. It ends by printing what was refused, and using the JDK's lazy classes.
 */
@SuppressWarnings({"removal", "try"})
public final class Guarded extends SecurityManager {
    private static final Set<String> REFUSED = Collections.synchronizedSet(new TreeSet<>());
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static volatile boolean refusing;
    static volatile Object litter;

    private Guarded() {}

    @Override
    public void checkPermission(Permission permission) {
        if (refusing && !isForTheApiJar()) {
            REFUSED.add(permission.getName());
            throw new SecurityException(permission.getName());
        }
    }

    /** The jar's Java code is loaded and linked like any library's. */
    private static boolean isForTheApiJar() {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (frame.getClassName().startsWith("stackglot.") || frame.getClassName().endsWith("StackglotHook")) {
                return !frame.isNativeMethod();
            }
        }
        return false;
    }

    private static void contend() {
        while (true) {
            LOCK.lock();
            LockSupport.parkNanos(1_000_000);
            LOCK.unlock();
            synchronized (LOCK) {
                LockSupport.parkNanos(1_000_000);
            }
        }
    }

    private static void report(Throwable thrown) {
        litter = thrown.getStackTrace();
    }

    private static void work(Thread other, int amount) {
        Throwable thrown = new IllegalStateException("guarded");
        for (long start = System.nanoTime(); System.nanoTime() - start < 100_000_000; ) {
            litter = new long[amount];
        }
        try (Scope pushed = Stacks.push("job", "work"); Scope adopted = Stacks.adoptContext(Stacks.exportContext())) {
            Stacks.mark("guarded");
            litter = List.of(Stacks.capture(8).frames(), Stacks.caller(), Stacks.nearestGuest(), Stacks.localsOf(thrown),
                    Stacks.of(other, 8).frames(), Stacks.ofWithLocals(other, 8).frames());
        }
        report(thrown);
    }

    public static void main(String[] arguments) throws Exception {
        for (String name : List.of("Stacks", "Scope", "Stack", "Frame")) {
            Class.forName("stackglot.".concat(name), false, Guarded.class.getClassLoader());
        }
        Thread other = null;
        for (int count = 0; count < 2; count++) {
            other = new Thread(Guarded::contend, "contender");
            other.setDaemon(true);
            other.start();
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.setSecurityManager(new Guarded());
        refusing = true;
        System.out.println("ready");
        while (input.readLine() != null) {
            work(other, 1200);
            System.out.println("done");
        }
        refusing = false;
        System.out.println("refused " + REFUSED);
        StackWalker.getInstance().forEach(frame -> litter = frame);
        litter = java.lang.management.ManagementFactory.getThreadMXBean().getThreadCount();
    }
}
