package stackglot;

import java.util.concurrent.ThreadLocalRandom;

/**
 * The frames that the agent's keys stand for.
 *
 * <p>There is no lock. Entries are immutable and a key always means the same, so a race can only
 * make a thread ask the agent again.
 */
final class FrameCache {
    private static final int SLOT_BITS = 15;
    /** A key has several slots to choose from, or two hot frames could keep evicting each other. */
    private static final int WAYS = 4;

    private static final Entry[] SLOTS = new Entry[1 << SLOT_BITS];

    private static final class Entry {
        final long key;
        final Frame frame;

        Entry(long key, Frame frame) {
            this.key = key;
            this.frame = frame;
        }
    }

    private FrameCache() {}

    /** Returns null for a frame that is not shown. */
    static Frame get(long key) {
        int home = (int) (key * 0x9E3779B97F4A7C15L >>> Long.SIZE - SLOT_BITS);
        Entry entry = SLOTS[home];
        return entry != null && entry.key == key ? entry.frame : search(key, home);
    }

    private static Frame search(long key, int home) {
        for (int way = 0; way < WAYS; way++) {
            Entry entry = SLOTS[home ^ way];
            if (entry == null) {
                return fill(home ^ way, key);
            }
            if (entry.key == key) {
                return entry.frame;
            }
        }
        return fill(home ^ ThreadLocalRandom.current().nextInt(WAYS), key);
    }

    private static Frame fill(int slot, long key) {
        String[] parts = Native.describe(key);
        Frame frame = parts == null ? null : parse(parts);
        SLOTS[slot] = new Entry(key, frame);
        return frame;
    }

    static Frame parse(String[] parts) {
        int line = parts[3] == null ? Frame.NO_LINE : (int) Long.parseLong(parts[3]);
        String letters = parts[5];
        int flags = (letters.contains("b") ? Frame.BUILTIN : 0)
                | (letters.contains("a") ? Frame.ASYNC : 0)
                | (letters.contains("u") ? Frame.UNRESOLVED : 0)
                | (letters.contains("c") ? Frame.CONTEXT : 0);
        return new Frame(parts[0].intern(), parts[1], parts[2], line, parts[4], flags);
    }
}
