package stackglot;

import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/**
 * Stacks of this thread and of others, at a cost that follows the frames asked for.
 *
 * <p>With the Stackglot agent, a stack is in the <em>mixed</em> view: a guest language's frames stand
 * in place of those of its runtime. Without the agent every method still works, through
 * {@link StackWalker}, and all calls show as Java frames.
 *
 * <pre>{@code
 * try (Scope scope = Stacks.push("sql", "SELECT orders")) {
 *     for (Frame frame : Stacks.capture(8).frames()) {
 *         System.out.println(frame);
 *     }
 * }
 * }</pre>
 *
 * <p>All methods can be called on any thread, virtual ones included. A null argument causes a
 * {@link NullPointerException} unless the method says otherwise.
 */
public final class Stacks {
    /** The most frames that a {@linkplain #capture capture} holds. */
    public static final int MAX_DEPTH = 16384;

    /** The most characters that an {@linkplain #exportContext exported context} has. */
    public static final int MAX_CONTEXT_LENGTH = ContextFormat.MAX_LENGTH;

    private static final int MAX_NAME_LENGTH = 1024;

    private Stacks() {}

    /**
     * Tells whether the agent serves these calls. One that is attached later does from then on.
     *
     * @return false if there is no agent, or one that does not know this version of the API
     */
    public static boolean isAgentLoaded() {
        return Native.isLinked();
    }

    /**
     * Captures the top of this thread's stack, from the method that calls this one.
     *
     * @param depth how many frames to keep; more than {@link #MAX_DEPTH} counts as that
     * @return the stack, with its context frames
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static Stack capture(int depth) {
        int bounded = bounded(depth);
        long[] keys = Native.hasContexts() ? Native.capture(Thread.currentThread(), bounded) : null;
        return keys != null ? new Stack(keys, bounded) : Fallback.capture(bounded);
    }

    /**
     * Gives a number for what {@link #capture} would give here, without naming a frame. It serves as the key of a
     * cache for what is worked out from a call's place. One stack can have several numbers, and they differ from
     * run to run.
     *
     * @param depth how many frames count; more than {@link #MAX_DEPTH} counts as that
     * @return a 64-bit hash, or 0 without the agent
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static long fingerprint(int depth) {
        int bounded = bounded(depth);
        long[] keys = Native.hasContexts() ? Native.capture(Thread.currentThread(), bounded) : null;
        if (keys == null) {
            return 0;
        }
        long hash = bounded;
        for (long key : keys) {
            hash = (hash ^ hash >>> 29) * 0xBF58476D1CE4E5B9L;
            hash = (hash ^ hash >>> 32) * 0x9E3779B97F4A7C15L + key;
        }
        return hash;
    }

    /**
     * Captures the top of any thread's stack. That thread is stopped for a moment, and none of its code
     * is deoptimised.
     *
     * @param thread the thread; for the current one, this is {@link #capture}
     * @param depth how many frames to keep; more than {@link #MAX_DEPTH} counts as that
     * @return the stack, which has no frames if the thread is not alive
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static Stack of(Thread thread, int depth) {
        Thread[] one = {Objects.requireNonNull(thread, "thread")};
        int bounded = bounded(depth);
        long[] keys = Native.isLinked() ? Native.of(one, bounded) : null;
        return (keys != null ? Stack.split(keys, 1, bounded) : Fallback.of(one, bounded))[0];
    }

    /**
     * Captures the stacks of several threads as they were at one instant. Without the agent, that
     * holds only among platform threads.
     *
     * @param threads the threads, among which may be the current one
     * @param depth how many frames to keep of each; more than {@link #MAX_DEPTH} counts as that
     * @return an unmodifiable map in the order given, in which a thread that is not alive has no frames
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static Map<Thread, Stack> of(Collection<? extends Thread> threads, int depth) {
        Thread[] all = array(threads);
        int bounded = bounded(depth);
        long[] keys = Native.isLinked() ? Native.of(all, bounded) : null;
        return byThread(all, keys != null ? Stack.split(keys, all.length, bounded) : Fallback.of(all, bounded));
    }

    /**
     * Like {@link #of(Thread, int)}, with a copy of each frame's {@linkplain Frame#locals() variables}.
     * There are none without the agent, or with its option {@code locals=off}.
     *
     * @param thread the thread
     * @param depth how many frames to keep; more than {@link #MAX_DEPTH} counts as that
     * @return the stack, which has no frames if the thread is not alive
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static Stack ofWithLocals(Thread thread, int depth) {
        Thread[] one = {Objects.requireNonNull(thread, "thread")};
        int bounded = bounded(depth);
        String[] texts = Native.isLinked() ? Native.ofWithLocals(one, bounded) : null;
        return (texts != null ? StackWithLocals.split(texts, 1) : Fallback.of(one, bounded))[0];
    }

    /**
     * Like {@link #of(Collection, int)}, with variables as in {@link #ofWithLocals(Thread, int)}.
     *
     * @param threads the threads, among which may be the current one
     * @param depth how many frames to keep of each; more than {@link #MAX_DEPTH} counts as that
     * @return an unmodifiable map in the order given, in which a thread that is not alive has no frames
     * @throws IllegalArgumentException if {@code depth} is less than 1
     */
    public static Map<Thread, Stack> ofWithLocals(Collection<? extends Thread> threads, int depth) {
        Thread[] all = array(threads);
        int bounded = bounded(depth);
        String[] texts = Native.isLinked() ? Native.ofWithLocals(all, bounded) : null;
        return byThread(all, texts != null ? StackWithLocals.split(texts, all.length) : Fallback.of(all, bounded));
    }

    /**
     * Finds who called the method that calls this one. Context frames are passed over.
     *
     * @return the caller, or null at the bottom of the stack
     */
    public static Frame caller() {
        long key = Native.isLinked() ? Native.caller(Thread.currentThread()) : Native.UNAVAILABLE;
        if (key == Native.UNAVAILABLE) {
            return Fallback.caller();
        }
        return key == Native.NONE ? null : FrameCache.get(key);
    }

    /**
     * Finds the innermost frame of a guest language. Context frames are passed over.
     *
     * @return the frame, or nothing if there is none or the agent is not loaded
     */
    public static Optional<Frame> nearestGuest() {
        long key = Native.isLinked() ? Native.nearestGuest(Thread.currentThread()) : Native.UNAVAILABLE;
        if (key == Native.NONE || key == Native.UNAVAILABLE) {
            return Optional.empty();
        }
        return Optional.ofNullable(FrameCache.get(key));
    }

    /**
     * Finds the stack at which a throwable was made, with each frame's {@linkplain Frame#locals()
     * variables} as they were then. The agent keeps the last 64 that a policy with
     * {@code locals = true} has captured.
     *
     * @param throwable the throwable
     * @return the stack, or nothing if it is not kept or the agent is not loaded
     */
    public static Optional<Stack> localsOf(Throwable throwable) {
        String[] texts = Native.isLinked() ? Native.localsOf(Thread.currentThread(), throwable) : null;
        return Optional.ofNullable(texts).map(StackWithLocals::parse);
    }

    /**
     * Fires the agent's {@code mark} policies that match a tag. If none does, or there is no agent,
     * nothing happens.
     *
     * @param tag a name for this place, such as {@code checkout}
     */
    public static void mark(String tag) {
        Objects.requireNonNull(tag, "tag");
        if (Native.isLinked()) {
            Native.mark(Thread.currentThread(), tag);
        }
    }

    /**
     * Adds a context frame with no file or line. See {@link #push(String, String, String, int)}.
     *
     * @param lang the kind of frame, such as {@code sql} or {@code http}
     * @param name what shows as its function
     * @return the scope to close
     */
    public static Scope push(String lang, String name) {
        Frame frame = context(lang, name, null, Frame.NO_LINE);
        return Native.hasContexts()
                ? new Scope(Native.push(Thread.currentThread(), flatten(List.of(frame)), false))
                : Fallback.push(frame);
    }

    /**
     * Adds a context frame to this thread's stack, until the scope is closed.
     *
     * <p>The frame shows as if the calling method had called it. If that method returns first, the
     * frame moves down to the nearest caller that is still running. Each text is cut at 1,024
     * characters. While a thread has 256 open scopes, a further one adds no frame.
     *
     * @param lang the kind of frame, such as {@code sql} or {@code http}
     * @param name what shows as its function
     * @param file its source file, or null if that is unknown
     * @param line its line, or less than 1 if that is unknown
     * @return the scope to close
     */
    public static Scope push(String lang, String name, String file, int line) {
        Frame frame = context(lang, name, file, line);
        return Native.hasContexts()
                ? new Scope(Native.push(Thread.currentThread(), flatten(List.of(frame)), false))
                : Fallback.push(frame);
    }

    /**
     * Describes this thread's stack for {@link #adoptContext}, on another thread or in another JVM.
     *
     * <p>It keeps the top 16 frames, and the context frames below them, up to 128 frames in all.
     * Where not all fit, pushed frames come first, then the top ones, then adopted ones from the
     * innermost. Names are cut at 256 bytes, and their control characters become spaces. The result
     * is not encrypted: whoever gets it can read those names.
     *
     * @return at most {@link #MAX_CONTEXT_LENGTH} characters, all safe in a header, URL or cookie
     */
    public static String exportContext() {
        long[] keys = Native.hasContexts() ? Native.capture(Thread.currentThread(), MAX_DEPTH) : null;
        Stack stack = keys != null ? new Stack(keys, MAX_DEPTH) : Fallback.capture(MAX_DEPTH);
        return ContextFormat.export(stack.frames());
    }

    /**
     * Puts exported frames at the bottom of this thread's stack, until the scope is closed. They are
     * {@linkplain Frame#isAsync() async}.
     *
     * <p>The text can come from anyone. Its size and form are checked, but nothing proves that its
     * frames ever ran.
     *
     * @param context what {@link #exportContext} returned
     * @return the scope to close
     * @throws IllegalArgumentException if it is too long or malformed; the message says how
     */
    public static Scope adoptContext(String context) {
        List<Frame> frames = ContextFormat.parse(Objects.requireNonNull(context, "context"));
        if (frames.isEmpty()) {
            return new Scope(Native.REFUSED);
        }
        return Native.hasContexts()
                ? new Scope(Native.push(Thread.currentThread(), flatten(frames), true))
                : Fallback.adopt(frames);
    }

    private static int bounded(int depth) {
        if (depth < 1) {
            throw new IllegalArgumentException("depth must be at least 1, but is " + depth);
        }
        return Math.min(depth, MAX_DEPTH);
    }

    /** Copies twice, since a collection could keep the array that it fills, and change it under the agent. */
    private static Thread[] array(Collection<? extends Thread> threads) {
        return List.<Thread>copyOf(threads).toArray(new Thread[0]);
    }

    private static Map<Thread, Stack> byThread(Thread[] threads, Stack[] stacks) {
        Map<Thread, Stack> map = new LinkedHashMap<>(2 * threads.length);
        for (int index = 0; index < threads.length; index++) {
            map.put(threads[index], stacks[index]);
        }
        return Collections.unmodifiableMap(map);
    }

    private static Frame context(String lang, String name, String file, int line) {
        Objects.requireNonNull(lang, "lang");
        Objects.requireNonNull(name, "name");
        return new Frame(cut(lang), cut(name), file == null ? null : cut(file), line, null, Frame.CONTEXT);
    }

    private static String cut(String text) {
        if (text.length() <= MAX_NAME_LENGTH) {
            return text;
        }
        boolean splitsPair = Character.isHighSurrogate(text.charAt(MAX_NAME_LENGTH - 1));
        return text.substring(0, splitsPair ? MAX_NAME_LENGTH - 1 : MAX_NAME_LENGTH);
    }

    private static String[] flatten(List<Frame> frames) {
        String[] parts = new String[4 * frames.size()];
        int next = 0;
        for (Frame frame : frames) {
            parts[next++] = frame.lang();
            parts[next++] = frame.function();
            parts[next++] = frame.file();
            parts[next++] = frame.line() == Frame.NO_LINE ? null : Integer.toString(frame.line());
        }
        return parts;
    }
}
