package stackglot;

import java.util.concurrent.atomic.AtomicBoolean;

/** Keeps context frames on the stack of the thread that opened it, until it is closed. */
public final class Scope implements AutoCloseable {
    private final AtomicBoolean open = new AtomicBoolean(true);
    private final Thread owner = Thread.currentThread();
    private final long token;

    /** With {@link Native#REFUSED}, the agent does not know of it. */
    Scope(long token) {
        this.token = token;
    }

    boolean isOpen() {
        return open.get();
    }

    /**
     * Removes this scope's frames, and no others. Scopes can be closed in any order, on any thread
     * and more than once.
     */
    @Override
    public void close() {
        if (open.getAndSet(false) && token != Native.REFUSED) {
            Native.pop(owner, token);
        }
    }
}
