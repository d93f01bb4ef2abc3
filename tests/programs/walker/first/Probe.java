/** The native methods of the agent in host/jvm/examples/probe. */
public final class Probe {
    private Probe() {}

    /** Compares the walker's stack with JVMTI's. The walk pauses after {@code first} frames. */
    public static native void compare(int first);

    static native void callBack(Runnable work);

    static native void redefine(Class<?> type, byte[] classFile);

    static native void report();
}
