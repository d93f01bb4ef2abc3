import java.util.concurrent.locks.LockSupport;

/**
 * Misuses JNI while it holds a lock, once a line of input has come or the input has ended.
 *
 * <p>usage: Faults LIBRARY fatal|error|warning platform|virtual
 */
public final class Faults {
    static final class Account {}

    @SuppressWarnings("restricted")
    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        System.out.println("started");
        System.in.read();
        Runnable work = () -> settle(arguments[1]);
        Thread thread = arguments[2].equals("virtual") ? virtual(work) : new Thread(work);
        thread.setName("teller");
        thread.start();
        thread.join();
        System.out.println("survived");
    }

    private static Thread virtual(Runnable work) throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (Thread) Class.forName("java.lang.Thread$Builder").getMethod("unstarted", Runnable.class).invoke(builder, work);
    }

    private static void settle(String fault) {
        synchronized (new Account()) {
            LockSupport.parkNanos(1_000_000);
            commit(fault);
        }
    }

    private static void commit(String fault) {
        switch (fault) {
            case "fatal" -> fatal();
            case "error" -> error();
            default -> warning();
        }
    }

    private static void callback() {}

    private static native void fatal();

    private static native void error();

    private static native void warning();
}
