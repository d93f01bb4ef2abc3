package stackglot;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads stacks that the agent gives as text, with their variables. */
final class StackWithLocals {
    private static final int FRAME_PARTS = 6;

    private final String[] texts;
    private int at;

    private StackWithLocals(String[] texts) {
        this.texts = texts;
    }

    /** Reads what {@link Native#localsOf} gives. */
    static Stack parse(String[] texts) {
        return new StackWithLocals(texts).stack(Integer.MAX_VALUE);
    }

    /** Reads what {@link Native#ofWithLocals} gives. */
    static Stack[] split(String[] texts, int threads) {
        StackWithLocals reader = new StackWithLocals(texts);
        Stack[] stacks = new Stack[threads];
        for (int thread = 0; thread < threads; thread++) {
            int count = Integer.parseInt(texts[reader.at++]);
            stacks[thread] = count < 0 ? Stack.EMPTY : reader.stack(count);
        }
        return stacks;
    }

    private Stack stack(int mostFrames) {
        boolean truncated = texts[at++].equals("1");
        List<Frame> frames = new ArrayList<>();
        while (frames.size() < mostFrames && at < texts.length) {
            Frame frame = FrameCache.parse(Arrays.copyOfRange(texts, at, at += FRAME_PARTS));
            Map<String, Local> locals = new LinkedHashMap<>();
            for (int count = Integer.parseInt(texts[at++]); count > 0; count--, at += 3) {
                locals.put(texts[at], new Local(state(texts[at + 1]), texts[at + 2]));
            }
            frames.add(new Frame(frame, Collections.unmodifiableMap(locals)));
        }
        return new Stack(frames, truncated);
    }

    private static Local.State state(String word) {
        if (word.isEmpty()) {
            return Local.State.AVAILABLE;
        }
        return word.equals("redacted") ? Local.State.REDACTED : Local.State.UNAVAILABLE;
    }
}
