package stackglot;

/**
 * The agent's entry points. The JVM finds them in the agent's library, from any class loader.
 *
 * <p>The agent skips exactly two frames, so a method that looks at the stack must be called directly
 * from a public method of {@link Stacks}.
 */
final class Native {
    /** In place of a key: there is no such frame. */
    static final long NONE = 0;
    /** In place of a key: the stack is nearly full, or the JVM is exiting. */
    static final long UNAVAILABLE = -1;
    /** In place of a token: the thread has too many open scopes. */
    static final long REFUSED = 0;

    private static final int VERSION = 1;

    private static final boolean LINKED_AT_FIRST = tryToLink();
    /** Set by an agent that is attached after that. */
    private static volatile boolean attached;
    private static volatile boolean linkedLater;

    private Native() {}

    static boolean isLinked() {
        if (!LINKED_AT_FIRST && attached) {
            linkedLater = tryToLink();
            attached = false;
        }
        return LINKED_AT_FIRST || linkedLater;
    }

    /** Whether the agent has this thread's context frames. It lacks those from before it was attached. */
    static boolean hasContexts() {
        return LINKED_AT_FIRST || isLinked() && (!Fallback.hasOpened || Fallback.openContexts().isEmpty());
    }

    private static boolean tryToLink() {
        try {
            return link(VERSION);
        } catch (UnsatisfiedLinkError noAgent) {
            return false;
        }
    }

    private static native boolean link(int version);

    /**
     * Element 0 is 1 if the stack goes on below the last key. The rest are keys, innermost first,
     * perhaps more than {@code depth}. Null if the agent cannot serve this call.
     */
    static native long[] capture(Thread current, int depth);

    /**
     * For each thread, -1 if it is not alive; or else how many keys it has, and then what
     * {@link #capture} gives. Null if the agent cannot serve this call.
     */
    static native long[] of(Thread[] threads, int depth);

    /**
     * For each thread, "-1" if it is not alive; or else how many frames it has, and then what
     * {@link #localsOf} gives. Null if the agent cannot serve this call.
     */
    static native String[] ofWithLocals(Thread[] threads, int depth);

    static native long caller(Thread current);

    static native long nearestGuest(Thread current);

    /**
     * Language, function, file, line, owner and flags, or null for a frame that is not shown. A key
     * always means the same.
     */
    static native String[] describe(long key);

    /**
     * "1" if the stack goes on; then for each frame its description, how many variables it has, and
     * the name, state and value of each. Null if nothing is kept for the throwable.
     */
    static native String[] localsOf(Thread current, Throwable throwable);

    static native void mark(Thread current, String tag);

    /** Takes language, function, file and line for each frame, innermost first. Returns a token. */
    static native long push(Thread current, String[] frames, boolean adopted);

    static native void pop(Thread owner, long token);
}
