package stackglot;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * The top of a thread's stack at one instant.
 *
 * <p>A stack is immutable, can be read on any thread, and keeps no class loader alive. The agent's
 * tables of names are bounded, so if {@link #frames()} is first called very much later, a frame can be
 * {@linkplain Frame#isUnresolved() unresolved} and named {@code <forgotten>}.
 */
public final class Stack {
    private static final class Resolved {
        final List<Frame> frames;
        final boolean truncated;

        Resolved(List<Frame> frames, boolean truncated) {
            this.frames = frames;
            this.truncated = truncated;
        }
    }

    /** That of a thread which is not alive. */
    static final Stack EMPTY = new Stack(List.of(), false);

    /** As {@link Native#capture} gives them. */
    private final long[] keys;
    private final int depth;
    /** In place of keys, when there is no agent. */
    private final Resolved given;
    /** A race only repeats the work. */
    private Resolved resolved;

    Stack(long[] keys, int depth) {
        this.keys = keys;
        this.depth = depth;
        this.given = null;
    }

    Stack(List<Frame> frames, int depth) {
        this(frames.subList(0, Math.min(depth, frames.size())), depth < frames.size());
    }

    Stack(List<Frame> frames, boolean truncated) {
        this.keys = null;
        this.depth = frames.size();
        this.given = new Resolved(List.copyOf(frames), truncated);
    }

    /** Reads what {@link Native#of} gives. */
    static Stack[] split(long[] keys, int threads, int depth) {
        Stack[] stacks = new Stack[threads];
        for (int thread = 0, at = 0; thread < threads; thread++) {
            int count = (int) keys[at++];
            stacks[thread] = count < 0 ? EMPTY : new Stack(Arrays.copyOfRange(keys, at, at += count + 1), depth);
        }
        return stacks;
    }

    /**
     * Returns the frames. The first call looks up their names.
     *
     * @return an unmodifiable list, innermost first
     */
    public List<Frame> frames() {
        return resolved().frames;
    }

    /**
     * Tells whether the stack went on below the last of {@link #frames()}.
     *
     * @return true if the capture stopped before the bottom
     */
    public boolean truncated() {
        return resolved().truncated;
    }

    private Resolved resolved() {
        Resolved known = resolved;
        if (known == null) {
            resolved = known = given != null ? given : resolve();
        }
        return known;
    }

    private Resolved resolve() {
        Frame[] frames = new Frame[Math.min(depth, keys.length - 1)];
        boolean truncated = keys[0] != 0;
        int count = 0;
        for (int index = 1; index < keys.length; index++) {
            Frame frame = FrameCache.get(keys[index]);
            if (frame == null) {
                continue;
            }
            if (count == frames.length) {
                truncated = true;
                break;
            }
            frames[count++] = frame;
        }
        Frame[] shown = count == frames.length ? frames : Arrays.copyOf(frames, count);
        return new Resolved(Collections.unmodifiableList(Arrays.asList(shown)), truncated);
    }

    /** Stacks are equal if their frames are, and both or neither are truncated. */
    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Stack)) {
            return false;
        }
        Stack that = (Stack) other;
        boolean sameKeys = keys != null && depth == that.depth && Arrays.equals(keys, that.keys);
        return sameKeys || truncated() == that.truncated() && frames().equals(that.frames());
    }

    @Override
    public int hashCode() {
        return frames().hashCode();
    }

    /** Returns a line for each frame, and {@code ...} if the stack is truncated. */
    @Override
    public String toString() {
        StringBuilder text = new StringBuilder();
        for (Frame frame : frames()) {
            text.append(frame).append('\n');
        }
        return text.append(truncated() ? "...\n" : "").toString();
    }
}
