import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Random;
import stackglot.Frame;
import stackglot.Scope;
import stackglot.Stacks;

/** Properties of exported contexts, on random frames and on random damage. The argument is a seed. */
@SuppressWarnings("try")
public final class Parsing {
    private static final int[] ALPHABET = "ab Z.:\"\\\n\0\u001b\u0085é合😀\u2028".codePoints().toArray();

    private static Random random;

    private Parsing() {}

    public static void main(String[] arguments) {
        random = new Random(Long.parseLong(arguments[0]));
        causes();
        int accepted = 0;
        for (int round = 0; round < 200; round++) {
            String context = roundTrip(random.nextInt(random.nextBoolean() ? 4 : 200));
            for (int damage = 0; damage < 50; damage++) {
                accepted += isAccepted(damaged(context)) ? 1 : 0;
            }
        }
        Check.that(accepted > 100 && accepted < 9000, "both outcomes are common: " + accepted);
        System.out.println("agent " + Stacks.isAgentLoaded());
    }

    private static void causes() {
        refused("!".repeat(4097), "4097 characters, and the limit is 4096");
        refused("", "does not start with `sg1.`");
        refused("sg2.AA", "another version");
        refused("sg1.a+b/", "Base64");
        refused(encode(), "cut short");
        refused(encode(0x81, 1), "129 frames");
        refused(encode(0, 0), "after its last frame");
        refused(encode(1, 0, 0, 0, 0), "no language");
        refused(encode(1, 2), "not there");
        refused(encode(1, 0x83, 4), "257 bytes");
        refused(encode(1, 3, 0xFF), "not UTF-8");
        refused(encode(1, 3, '\n'), "control character");
        refused(encode(1, 3, 'a', 2, 0, 0xFF, 0xFF, 0xFF, 0xFF, 8), "too large");
        Check.equal(adopted(encode(1, 3, 'a', 2, 3, 'f', 0x81, 1)).toString(), "[a a (f:129) [async]]");
        Check.equal(adopted(encode(0)), List.of());
    }

    private static void refused(String context, String cause) {
        String message = Check.fails(IllegalArgumentException.class, () -> Stacks.adoptContext(context));
        Check.that(message.contains(cause), message);
    }

    private static String encode(int... numbers) {
        byte[] bytes = new byte[numbers.length];
        for (int index = 0; index < bytes.length; index++) {
            bytes[index] = (byte) numbers[index];
        }
        return encode(bytes);
    }

    private static String encode(byte[] bytes) {
        return "sg1." + Base64.getUrlEncoder().withoutPadding().encodeToString(bytes);
    }

    private static List<Frame> adopted(String context) {
        try (Scope scope = Stacks.adoptContext(context)) {
            return Stacks.capture(1000).frames().stream().filter(Frame::isAsync).toList();
        }
    }

    private record Pushed(String name, String file, int line) {}

    /** What comes back is the innermost pushed frames, in order, with their names made safe. */
    private static String roundTrip(int count) {
        List<Pushed> pushed = new ArrayList<>();
        List<Scope> scopes = new ArrayList<>();
        int longest = random.nextBoolean() ? 4 : 300;
        while (pushed.size() < count) {
            String file = random.nextBoolean() ? null : name(longest);
            Pushed frame = new Pushed(name(longest), file, 1 + random.nextInt(Integer.MAX_VALUE));
            pushed.add(0, frame);
            scopes.add(Stacks.push("test", frame.name, frame.file, frame.line));
        }
        String context = Stacks.exportContext();
        scopes.forEach(Scope::close);
        Check.that(context.length() <= Stacks.MAX_CONTEXT_LENGTH && context.matches("[\\w.-]+"), context);

        List<Pushed> back = adopted(context).stream()
                .filter(frame -> frame.lang().equals("test"))
                .map(frame -> new Pushed(frame.function(), frame.file(), frame.line()))
                .toList();
        Check.that(back.size() >= Math.min(count, longest == 4 ? 64 : 5), back.size() + " of " + count);
        for (int index = 0; index < back.size(); index++) {
            Pushed frame = pushed.get(index);
            Check.equal(back.get(index), new Pushed(safe(frame.name), safe(frame.file), frame.line));
        }
        return context;
    }

    private static String name(int longest) {
        StringBuilder name = new StringBuilder();
        random.ints(random.nextInt(longest), 0, ALPHABET.length).forEach(at -> name.appendCodePoint(ALPHABET[at]));
        return name.toString();
    }

    private static String safe(String name) {
        if (name == null) {
            return null;
        }
        StringBuilder kept = new StringBuilder();
        int bytes = 0;
        for (int point : name.codePoints().toArray()) {
            bytes += point < 0x80 ? 1 : point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
            if (bytes <= 256) {
                kept.appendCodePoint(Character.isISOControl(point) || point == 0x2028 ? ' ' : point);
            }
        }
        return kept.toString();
    }

    private static String damaged(String context) {
        byte[] bytes = Base64.getUrlDecoder().decode(context.substring(4));
        int at = random.nextInt(bytes.length);
        switch (random.nextInt(5)) {
            case 0 -> bytes[at] ^= (byte) (1 << random.nextInt(8));
            case 1 -> bytes[at] = (byte) random.nextInt();
            case 2 -> bytes = Arrays.copyOf(bytes, random.nextInt(2 * bytes.length));
            case 3 -> random.nextBytes(bytes);
            default -> {
                return context.substring(0, at) + name(4) + context.substring(at);
            }
        }
        return encode(bytes);
    }

    /** Any text is refused with a cause, or else gives frames within the limits. */
    private static boolean isAccepted(String context) {
        List<Frame> frames;
        try {
            frames = adopted(context);
        } catch (IllegalArgumentException e) {
            Check.that(e.getMessage().matches("cannot adopt the context: [ -~]+"), e.getMessage());
            return false;
        }
        Check.that(frames.size() <= 128, context);
        for (Frame frame : frames) {
            for (String name : Arrays.asList(frame.lang(), frame.function(), frame.file())) {
                Check.equal(name, safe(name));
            }
        }
        return true;
    }
}
