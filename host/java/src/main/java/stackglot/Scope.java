package stackglot;

import java.util.concurrent.atomic.AtomicBoolean;

/** Keeps context frames on the stack of the thread that opened it, until it is closed. */
public final class Scope implements AutoCloseable {
    private final AtomicBoolean open = new AtomicBoolean(true);
    private final Thread owner;
    private final long token;

    /** A scope that the agent does not know of. */
    Scope() {
        this(null, Native.REFUSED);
    }

    Scope(Thread owner, long token) {
        this.owner = owner;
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
