import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.file.Path;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;

/** Throws with each of many values in a variable, and prints what the JDK makes of it. */
public final class Values {
    private record Point(int x, long y) {}

    private Values() {}

    private static void show(Object value) {
        System.out.println(value);
        try {
            throw new IllegalStateException();
        } catch (IllegalStateException expected) {
            Objects.requireNonNull(value);
        }
    }

    private static void leak(Map<String, String> headers, String url, List<String> seen, int unused, String none) {
        throw new IllegalArgumentException("cannot reach " + url + " with " + headers);
    }

    public static void main(String[] arguments) throws java.io.IOException {
        List<Integer> some = List.of(3, 1, 2);
        Map<Integer, Integer> pairs = Map.of(5, 6, 1, 2, 3, 4);
        ArrayDeque<Integer> deque = new ArrayDeque<>(some);
        deque.addFirst(0);
        OffsetDateTime noon = OffsetDateTime.of(2026, 1, 2, 12, 0, 5, 120_000_000, ZoneOffset.ofHours(2));
        List.of(some, List.of(), List.of(1), List.of(1, 2), Set.of(1), new ArrayList<>(some), new LinkedList<>(some),
                new Vector<>(some), Arrays.asList(1, null), new HashSet<>(some), new LinkedHashSet<>(some),
                new TreeSet<>(some), deque, new PriorityQueue<>(some), new CopyOnWriteArrayList<>(some),
                Collections.unmodifiableList(some), Collections.singletonList(1), Collections.emptyMap(),
                EnumSet.of(Month.MAY, Month.JUNE), new EnumMap<>(Map.of(Month.MAY, 1)), Map.of(1, 2), new HashMap<>(pairs),
                new LinkedHashMap<>(pairs), new TreeMap<>(pairs), new ConcurrentHashMap<>(pairs),
                Collections.synchronizedMap(new TreeMap<>(pairs)), Optional.of(some), Optional.empty(), OptionalInt.of(3),
                new BigDecimal("-12.50"), new BigDecimal("1E+3"), new BigDecimal("0.000000012"), new BigDecimal("0.001"),
                new BigDecimal("123456789012345678901234567890.5"), BigInteger.ZERO, BigInteger.TWO.pow(130).negate(),
                new UUID(-1, 42), new AtomicLong(7), Path.of("a", "b.txt"), Path.of("a").toFile(), noon, noon.toInstant(),
                Instant.ofEpochSecond(-1), noon.toLocalDate(), noon.toLocalDateTime(), LocalTime.NOON,
                noon.atZoneSameInstant(ZoneId.of("Europe/Paris")), Duration.ZERO, Duration.ofMillis(3_723_500),
                Duration.ofMillis(-1500), Period.of(1, 0, 3), YearMonth.of(2026, 1), new Point(1, 2),
                Map.entry(1, 2), java.net.URI.create("http://shop:8080/a?b=c#d").toURL())
                .forEach(Values::show);
        try {
            leak(Map.of("X-Api-Key", "k3y"), "postgres://shop:hunter2@db/a", List.of("Bearer 0123456789abcdef"), 0, null);
        } catch (IllegalArgumentException expected) {
            System.out.print("");
        }
    }
}
