package stackglot;

import java.util.Map;
import java.util.Objects;

/** One call on a stack, named as the users of its language know it. Immutable. */
public final class Frame {
    static final int NO_LINE = -1;

    static final int BUILTIN = 1;
    static final int ASYNC = 2;
    static final int UNRESOLVED = 4;
    static final int CONTEXT = 8;

    private final String lang;
    private final String function;
    private final String file;
    private final int line;
    private final String owner;
    private final int flags;
    private final Map<String, Local> locals;

    Frame(String lang, String function, String file, int line, String owner, int flags) {
        this.lang = lang;
        this.function = function;
        this.file = file;
        this.line = line > 0 ? line : NO_LINE;
        this.owner = owner;
        this.flags = flags;
        this.locals = Map.of();
    }

    Frame(Frame frame, Map<String, Local> locals) {
        this.lang = frame.lang;
        this.function = frame.function;
        this.file = frame.file;
        this.line = frame.line;
        this.owner = frame.owner;
        this.flags = frame.flags;
        this.locals = locals;
    }

    /**
     * Returns the language, such as {@code java}.
     *
     * @return the language, never null
     */
    public String lang() {
        return lang;
    }

    /**
     * Returns the function's name. For Java it is {@code CLASS.METHOD}.
     *
     * @return the name, never null
     */
    public String function() {
        return function;
    }

    /**
     * Returns the source file, as the language's runtime names it.
     *
     * @return the file, or null if it is unknown
     */
    public String file() {
        return file;
    }

    /**
     * Returns the line in {@link #file()}.
     *
     * @return the line, counted from 1, or -1 if it is unknown
     */
    public int line() {
        return line;
    }

    /**
     * Returns the class or module of a guest function.
     *
     * @return the owner, or null if the language's plugin gives none
     */
    public String owner() {
        return owner;
    }

    /**
     * Tells whether this is a guest function that its runtime implements in Java.
     *
     * @return true for a built-in function
     */
    public boolean isBuiltin() {
        return (flags & BUILTIN) != 0;
    }

    /**
     * Tells whether this caller is suspended, or was {@linkplain Stacks#adoptContext adopted}.
     *
     * @return true if the call is not on this thread's own stack
     */
    public boolean isAsync() {
        return (flags & ASYNC) != 0;
    }

    /**
     * Tells whether this Java frame stands for guest frames that could not be named.
     *
     * @return true if guest frames are missing here
     */
    public boolean isUnresolved() {
        return (flags & UNRESOLVED) != 0;
    }

    /**
     * Tells whether this frame was {@linkplain Stacks#push(String, String) pushed} or
     * {@linkplain Stacks#adoptContext adopted}.
     *
     * @return true for a context frame
     */
    public boolean isContext() {
        return (flags & CONTEXT) != 0;
    }

    /**
     * Returns the variables of a frame from {@link Stacks#localsOf} or
     * {@link Stacks#ofWithLocals(Thread, int)}.
     *
     * @return an unmodifiable map by name, which is empty for any other frame
     */
    public Map<String, Local> locals() {
        return locals;
    }

    /** Frames are equal if all their properties are. */
    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Frame)) {
            return false;
        }
        Frame that = (Frame) other;
        return line == that.line
                && flags == that.flags
                && function.equals(that.function)
                && lang.equals(that.lang)
                && Objects.equals(file, that.file)
                && Objects.equals(owner, that.owner)
                && locals.equals(that.locals);
    }

    @Override
    public int hashCode() {
        return (function.hashCode() * 31 + Objects.hashCode(file)) * 31 + line;
    }

    /** Returns text for people, such as {@code java shop.Cart.total (Cart.java:12)}. */
    @Override
    public String toString() {
        StringBuilder text = new StringBuilder(lang).append(' ').append(function);
        if (file != null) {
            text.append(" (").append(file);
            if (line != NO_LINE) {
                text.append(':').append(line);
            }
            text.append(')');
        }
        return text.append(isBuiltin() ? " [builtin]" : "")
                .append(isAsync() ? " [async]" : "")
                .append(isUnresolved() ? " [unresolved]" : "")
                .toString();
    }
}
