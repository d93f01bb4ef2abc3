package stackglot;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads what {@link Native#localsOf} gives. */
final class StackWithLocals {
    private static final int FRAME_PARTS = 6;

    private StackWithLocals() {}

    static Stack parse(String[] texts) {
        List<Frame> frames = new ArrayList<>();
        for (int at = 1; at < texts.length; ) {
            Frame frame = FrameCache.parse(Arrays.copyOfRange(texts, at, at + FRAME_PARTS));
            int count = Integer.parseInt(texts[at + FRAME_PARTS]);
            at += FRAME_PARTS + 1;
            Map<String, Local> locals = new LinkedHashMap<>();
            for (; count > 0; count--, at += 3) {
                locals.put(texts[at], new Local(state(texts[at + 1]), texts[at + 2]));
            }
            frames.add(new Frame(frame, Collections.unmodifiableMap(locals)));
        }
        return new Stack(frames, texts[0].equals("1"));
    }

    private static Local.State state(String word) {
        return switch (word) {
            case "" -> Local.State.AVAILABLE;
            case "redacted" -> Local.State.REDACTED;
            default -> Local.State.UNAVAILABLE;
        };
    }
}
