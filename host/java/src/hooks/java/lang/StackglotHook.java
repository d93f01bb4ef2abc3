package java.lang;

/** What hooks call. Every class loader delegates {@code java.*} to the JVM's own, so any class can. */
public final class StackglotHook {
    private static volatile boolean armed, tracing, parking, reporting, cutting;

    private StackglotHook() {}

    public static void made(Object it, int point) {
        if (armed && it instanceof Throwable) {
            try {
                Class<?> type = it.getClass();
                capture(it, type, type.getName().hashCode(), point, Thread.currentThread());
            } catch (VirtualMachineError noStackOrHeapLeft) {
            }
        }
    }

    /** Says whether the JVM need not walk the stack. */
    public static boolean fills(Object it) {
        if (tracing && it instanceof Throwable) {
            try {
                Class<?> type = it.getClass();
                return capture(it, type, type.getName().hashCode(), -1, Thread.currentThread());
            } catch (VirtualMachineError noStackOrHeapLeft) {
            }
        }
        return false;
    }

    /** A throwable, or what leads to one, is about to be read or reported. */
    public static void reads(Object it, int point) {
        if (reporting && it != null) {
            try {
                read(it, it.getClass().getName().hashCode(), point, Thread.currentThread());
            } catch (VirtualMachineError noStackOrHeapLeft) {
            }
        }
    }

    /** A runtime is about to take a trace for its guest. */
    public static void takes(Object it, int point) {
        if (cutting) {
            try {
                take(it, point, Thread.currentThread());
            } catch (VirtualMachineError noStackOrHeapLeft) {
            }
        }
    }

    public static void parks(Thread thread, Object blocker) {
        if (parking) {
            try {
                parked(thread, blocker);
            } catch (VirtualMachineError noStackOrHeapLeft) {
            }
        }
    }

    /** The agent calls this. Each of {@code places} holds four indices into {@code all}. */
    private static StackTraceElement[] pick(StackTraceElement[] all, long[] places, int count) {
        StackTraceElement[] picked = new StackTraceElement[count];
        for (int index = 0; index < count; index++) {
            picked[index] = all[(char) (places[index >> 2] >>> Character.SIZE * (index & 3))];
        }
        return picked;
    }

    private static native boolean capture(Object it, Class<?> type, int hash, int point, Thread thread);

    private static native void read(Object it, int hash, int point, Thread thread);

    private static native void take(Object it, int point, Thread thread);

    private static native void parked(Thread thread, Object blocker);
}
