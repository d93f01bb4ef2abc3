package stackglot;

import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The text of an exported context: {@code sg1.}, then unpadded URL-safe Base64 of these bytes.
 *
 * <pre>
 * context = count frame*                   innermost first
 * frame   = name name name line            language, function, file; line 0 is unknown
 * name    = 0                              absent, for a file only
 *         | 2 * index + 2                  the same as an earlier name
 *         | 2 * length + 1, UTF-8 bytes
 * </pre>
 *
 * Numbers are unsigned LEB128.
 */
final class ContextFormat {
    static final int MAX_LENGTH = 4096;
    static final int MAX_FRAMES = 128;
    static final int MAX_NAME_BYTES = 256;
    static final int TOP_FRAMES = 16;

    private static final String PREFIX = "sg1.";
    private static final int MAX_BYTES = (MAX_LENGTH - PREFIX.length()) / 4 * 3;
    /** The most that a count, a length or an index takes. */
    private static final int SMALL_NUMBER_BYTES = 2;
    private static final int LINE_BYTES = 5;

    private ContextFormat() {}

    static String export(List<Frame> stack) {
        List<Frame> frames = choose(stack);
        ByteBuffer out = ByteBuffer.allocate(MAX_BYTES);
        List<String> names = new ArrayList<>();
        writeNumber(out, frames.size());
        for (Frame frame : frames) {
            writeName(out, names, frame.lang());
            writeName(out, names, frame.function());
            writeName(out, names, frame.file());
            writeNumber(out, Math.max(frame.line(), 0));
        }
        byte[] bytes = Arrays.copyOf(out.array(), out.position());
        return PREFIX.concat(Base64.getUrlEncoder().withoutPadding().encodeToString(bytes));
    }

    /** What is worth a frame's room, best first. Old hops go before new ones, so a chain never clogs. */
    private enum Claim { PUSHED, TOP, ADOPTED }

    private static Claim claim(Frame frame, int index) {
        if (frame.isContext()) {
            return frame.isAsync() ? Claim.ADOPTED : Claim.PUSHED;
        }
        return index < TOP_FRAMES ? Claim.TOP : null;
    }

    /** The frames that fit, in their order, with names that the reader will accept. */
    private static List<Frame> choose(List<Frame> stack) {
        Frame[] chosen = new Frame[stack.size()];
        Set<String> names = new HashSet<>();
        int count = 0;
        int room = MAX_BYTES - SMALL_NUMBER_BYTES;
        for (Claim claim : Claim.values()) {
            for (int index = 0; index < chosen.length && count < MAX_FRAMES; index++) {
                Frame frame = stack.get(index);
                if (claim(frame, index) != claim) {
                    continue;
                }
                frame = adopted(tidy(frame.lang()), tidy(frame.function()), tidy(frame.file()), frame.line());
                List<String> own = Arrays.asList(frame.lang(), frame.function(), frame.file());
                int size = own.size() * SMALL_NUMBER_BYTES + LINE_BYTES;
                for (String name : own) {
                    size += name == null || names.contains(name) ? 0 : utf8(name).length;
                }
                if (size > room) {
                    break;
                }
                names.addAll(own);
                room -= size;
                chosen[index] = frame;
                count++;
            }
        }
        List<Frame> frames = new ArrayList<>(count);
        for (Frame frame : chosen) {
            if (frame != null) {
                frames.add(frame);
            }
        }
        return frames;
    }

    private static String tidy(String name) {
        if (name == null) {
            return null;
        }
        byte[] bytes = utf8(name);
        int end = Math.min(bytes.length, MAX_NAME_BYTES);
        while (end < bytes.length && (bytes[end] & 0xC0) == 0x80) {
            end--; // Inside a character.
        }
        char[] characters = new String(bytes, 0, end, StandardCharsets.UTF_8).toCharArray();
        for (int index = 0; index < characters.length; index++) {
            if (isControl(characters[index])) {
                characters[index] = ' ';
            }
        }
        return new String(characters);
    }

    /** With these, a name could forge a line of a log or steer a terminal. */
    private static boolean isControl(char character) {
        return Character.isISOControl(character) || character == 0x2028 || character == 0x2029;
    }

    private static byte[] utf8(String name) {
        return name.getBytes(StandardCharsets.UTF_8);
    }

    private static void writeName(ByteBuffer out, List<String> names, String name) {
        int index = names.indexOf(name);
        if (name == null) {
            writeNumber(out, 0);
        } else if (index >= 0) {
            writeNumber(out, 2 * index + 2);
        } else {
            byte[] bytes = utf8(name);
            writeNumber(out, 2 * bytes.length + 1);
            out.put(bytes);
            names.add(name);
        }
    }

    private static void writeNumber(ByteBuffer out, int number) {
        for (; number >= 0x80; number >>>= 7) {
            out.put((byte) (number | 0x80));
        }
        out.put((byte) number);
    }

    /** The text is untrusted, so no message repeats any of it. */
    static List<Frame> parse(String text) {
        if (text.length() > MAX_LENGTH) {
            throw bad("it has " + text.length() + " characters, and the limit is " + MAX_LENGTH);
        }
        if (!text.startsWith(PREFIX)) {
            throw bad("it does not start with `" + PREFIX + "`, so it is of another version or no context at all");
        }
        ByteBuffer in;
        try {
            in = ByteBuffer.wrap(Base64.getUrlDecoder().decode(text.substring(PREFIX.length())));
        } catch (IllegalArgumentException malformed) {
            throw bad("it is not URL-safe Base64");
        }
        try {
            return readFrames(in);
        } catch (BufferUnderflowException end) {
            throw bad("it is cut short");
        }
    }

    private static List<Frame> readFrames(ByteBuffer in) {
        int count = readNumber(in);
        if (count > MAX_FRAMES) {
            throw bad("it has " + count + " frames, and the limit is " + MAX_FRAMES);
        }
        List<Frame> frames = new ArrayList<>(count);
        List<String> names = new ArrayList<>();
        while (frames.size() < count) {
            String lang = readName(in, names);
            String function = readName(in, names);
            if (lang == null || function == null) {
                throw bad("a frame has no language or no function");
            }
            frames.add(adopted(lang, function, readName(in, names), readNumber(in)));
        }
        if (in.hasRemaining()) {
            throw bad("it goes on after its last frame");
        }
        return frames;
    }

    private static String readName(ByteBuffer in, List<String> names) {
        int number = readNumber(in);
        int half = number / 2;
        if (number % 2 == 0) {
            if (half > names.size()) {
                throw bad("a frame refers to a name that is not there");
            }
            return half == 0 ? null : names.get(half - 1);
        }
        if (half > MAX_NAME_BYTES) {
            throw bad("a name has " + half + " bytes, and the limit is " + MAX_NAME_BYTES);
        }
        byte[] bytes = new byte[half];
        in.get(bytes);
        String name;
        try {
            name = StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(bytes)).toString();
        } catch (CharacterCodingException malformed) {
            throw bad("a name is not UTF-8");
        }
        for (int index = 0; index < name.length(); index++) {
            if (isControl(name.charAt(index))) {
                throw bad("a name holds a control character");
            }
        }
        names.add(name);
        return name;
    }

    private static int readNumber(ByteBuffer in) {
        long number = 0;
        for (int shift = 0; shift < 7 * LINE_BYTES; shift += 7) {
            byte next = in.get();
            number |= (next & 0x7FL) << shift;
            if (number > Integer.MAX_VALUE) {
                break;
            }
            if (next >= 0) {
                return (int) number;
            }
        }
        throw bad("a number is too large");
    }

    private static Frame adopted(String lang, String function, String file, int line) {
        return new Frame(lang, function, file, line, null, Frame.CONTEXT | Frame.ASYNC);
    }

    private static IllegalArgumentException bad(String cause) {
        return new IllegalArgumentException("cannot adopt the context: " + cause);
    }
}
