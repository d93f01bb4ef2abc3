import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.rmi.RemoteException;
import java.security.PrivilegedActionException;
import java.sql.SQLException;
import java.text.ParseException;
import java.time.DayOfWeek;
import java.time.Duration;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Scanner;
import java.util.StringJoiner;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import javax.naming.NamingException;
import javax.script.ScriptException;

/** Fails in many ways, and prints each exception's class, message and causes as the JDK gives them. */
@SuppressWarnings("serial")
public final class Ways {
    private interface Way {
        Object run() throws Throwable;
    }

    private record Line(String item, int count, double price) {}

    private static final class Settings {
        static final int PORT = Integer.parseInt("eighty");
    }

    /** Each subclass's message comes from code that only reads fields and builds strings. */
    private static class Computed extends RuntimeException {
        final List<Line> lines = new ArrayList<>(List.of(new Line("tea", 2, 1.005), new Line("pot", 1, 30)));
        final Map<String, Object> facts = new LinkedHashMap<>(Map.of("due", LocalDate.of(2026, 1, 2)));
        final DayOfWeek day = DayOfWeek.MONDAY;
        final BigDecimal total = new BigDecimal("12.50");
        final long count = 1_234_567L;
        String cached;

        Computed() {
            super("base");
        }
    }

    private static final class Counting extends RuntimeException {
        static int calls;

        @Override
        public String getMessage() {
            return "call " + ++calls;
        }
    }

    private static final class Printing extends RuntimeException {
        @Override
        public String getMessage() {
            System.out.print("effect");
            return "printed";
        }
    }

    private static final class Endless extends RuntimeException {
        @Override
        public String getMessage() {
            return getMessage() + "!";
        }
    }

    private static final class Shadowing extends RuntimeException {
        private final Throwable cause = new IOException("own field");

        @Override
        public synchronized Throwable getCause() {
            return cause;
        }
    }

    private static Object fail(Throwable it) throws Throwable {
        throw it;
    }

    public static void declined() {
        throw new IllegalStateException("card declined");
    }

    private static List<Way> ofTheJdk() {
        String absent = System.getProperty("absent");
        Object text = "text";
        return List.of(
                () -> absent.length(),
                () -> Objects.requireNonNull(absent, "name"),
                () -> (new int[1])[3],
                () -> 1 / "".length(),
                () -> (Integer) text,
                () -> new int[-"a".length()],
                () -> Integer.parseInt("1,5"),
                () -> new BigDecimal("x"),
                () -> BigDecimal.ONE.divide(new BigDecimal(3)),
                () -> "abc".substring(5),
                () -> List.of().get(2),
                () -> List.of().add(1),
                () -> Optional.empty().get(),
                () -> Map.of(1, 1, 1, 2),
                () -> DayOfWeek.valueOf("SOMEDAY"),
                () -> UUID.fromString("a"),
                () -> LocalDate.parse("2026-13-01"),
                () -> Duration.parse("soon"),
                () -> Files.readString(Path.of("no-such.csv")),
                () -> Files.createDirectory(Path.of("/")),
                () -> Files.move(Path.of("a"), Path.of("b")),
                () -> Files.list(Path.of("policy.toml")),
                () -> Path.of("a\0b"),
                () -> new FileInputStream(new File("no-such.csv")),
                () -> new URI("a b"),
                () -> URI.create("::"),
                () -> Pattern.compile("a(b"),
                () -> String.format("%d", "a"),
                () -> String.format("%s %s", "a"),
                () -> String.format("%q"),
                () -> Charset.forName("ebcdic-9"),
                () -> StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(new byte[] {-1})),
                () -> new Scanner("x").nextInt(),
                () -> new Locale.Builder().setLanguage("1"),
                () -> Class.forName("no.Such"),
                () -> Settings.PORT,
                () -> Ways.class.getMethod("declined").invoke(null),
                () -> ((Supplier<?>) Proxy.newProxyInstance(Ways.class.getClassLoader(),
                        new Class<?>[] {Supplier.class}, (a, b, c) -> fail(new IOException("checked")))).get(),
                () -> CompletableFuture.failedFuture(new IOException("late")).join(),
                () -> {
                    FutureTask<?> task = new FutureTask<>(Ways::declined, null);
                    task.run();
                    return task.get();
                },
                () -> fail(new ParseException("bad row", 3).initCause(new ArithmeticException("overflow"))),
                () -> fail(new UncheckedIOException(new IOException("inner"))),
                () -> fail(new RemoteException("call", new SQLException("gone"))),
                () -> fail(new PrivilegedActionException(new IOException("denied"))),
                () -> fail(new ScriptException("oops", "a.js", 3, 4)),
                () -> fail(new NamingException("unbound").initCause(new IOException("down"))));
    }

    private static List<Way> ofOverrides() {
        return List.of(
                () -> fail(new Shadowing()),
                () -> fail(new Computed() {
                    @Override
                    public String getMessage() {
                        return super.getMessage() + ": " + lines + ' ' + facts + ' ' + day + ' ' + total + 1.5f + true;
                    }
                }),
                () -> fail(new Computed() {
                    @Override
                    public String getMessage() {
                        return String.format("%-5s|%,d|%08.2f|%x|%2$d%%", day, count, lines.get(0).price(), 255);
                    }
                }),
                () -> fail(new Computed() {
                    @Override
                    public String getMessage() {
                        StringBuilder text = new StringBuilder(getClass().getName());
                        for (Line line : lines) {
                            text.append(line.count() > 1 ? "many " : "one ").append(line.item().toUpperCase(Locale.ROOT));
                        }
                        return text.append(switch (lines.size()) {
                            case 1 -> count << 3;
                            case 2 -> count / 7 % 1000;
                            default -> -count;
                        }).toString();
                    }
                }),
                () -> fail(new Computed() {
                    @Override
                    public String getMessage() {
                        return cached != null ? cached : (cached = new StringJoiner("+").add("a").add("b") + "!");
                    }
                }),
                () -> fail(new Computed() {
                    @Override
                    public String getMessage() {
                        return lines.stream().map(Line::item).collect(Collectors.joining(", ", "<", ">"));
                    }
                }));
    }

    private static void print(Throwable first) {
        for (Throwable it = first; it != null; it = it.getCause()) {
            System.out.print(it.getClass().getName() + "\u001f" + Objects.toString(it.getMessage(), "-") + "\u001f");
        }
        System.out.print("\u001e");
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length > 0) {
            List.of(new Counting(), new Printing(), new Endless()).forEach(Objects::requireNonNull);
            Thread.sleep(1000);
            System.out.print(Counting.calls);
            return;
        }
        List.of(1).stream().map(String::valueOf).collect(Collectors.joining(","));
        for (Way way : List.of(ofTheJdk(), ofOverrides()).stream().flatMap(List::stream).toList()) {
            try {
                throw new AssertionError(way.run());
            } catch (Throwable thrown) {
                print(thrown);
            }
        }
    }
}
