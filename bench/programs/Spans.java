import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;

/**
 * What a capture costs on a thread that is in an OpenTelemetry span. The sides take turns by a reload of
 * {@code policy.toml}, from {@code with.toml} and {@code without.toml}. The API is called by reflection.
 */
@SuppressWarnings("serial")
public final class Spans {
    /** Without the JVM's own walk, a difference of nanoseconds shows. */
    private static class Captured extends RuntimeException {
        Captured() {
            super(null, null, false, false);
        }
    }

    private static final class CapturedWith extends Captured {}

    private static final class CapturedWithout extends Captured {}

    private static final class Reloaded extends RuntimeException {}

    private static final int BATCH = 100;
    private static final Object[] CONTEXTS = new Object[BATCH];
    private static final MethodHandle MAKE_CURRENT = makeCurrent();
    private static int reloads;
    static volatile Object kept;

    private Spans() {}

    private static Class<?> api(String name) throws ClassNotFoundException {
        return Class.forName("io.opentelemetry." + name);
    }

    private static MethodHandle makeCurrent() {
        try {
            return MethodHandles.lookup().unreflect(api("context.Context").getMethod("makeCurrent"))
                    .asType(MethodType.methodType(void.class, Object.class));
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** As in a server, three other values come before the span in each context. */
    private static void makeContexts(Random random) throws ReflectiveOperationException {
        Class<?> context = api("context.Context");
        Class<?> key = api("context.ContextKey");
        Object parent = context.getMethod("root").invoke(null);
        for (String name : new String[] {"baggage", "route", "server-span"}) {
            Object made = key.getMethod("named", String.class).invoke(null, name);
            parent = context.getMethod("with", key, Object.class).invoke(parent, made, name);
        }
        Class<?> flags = api("api.trace.TraceFlags");
        Class<?> state = api("api.trace.TraceState");
        for (int index = 0; index < BATCH; index++) {
            Object ids = api("api.trace.SpanContext").getMethod("create", String.class, String.class, flags, state).invoke(
                    null, String.format("%016x%016x", random.nextLong(), random.nextLong()), String.format("%016x", random.nextLong()),
                    flags.getMethod("getSampled").invoke(null), state.getMethod("getDefault").invoke(null));
            Object span = api("api.trace.Span").getMethod("wrap", api("api.trace.SpanContext")).invoke(null, ids);
            CONTEXTS[index] = context.getMethod("with", api("context.ImplicitContextKeyed")).invoke(parent, span);
        }
    }

    private static void capture(boolean hasIds) {
        kept = hasIds ? new CapturedWith() : new CapturedWithout();
    }

    /** The median of some batches, each of which goes through so many spans. */
    private static double hot(boolean hasIds, int spans) throws Throwable {
        long[] times = new long[15];
        for (int batch = 0; batch < times.length; batch++) {
            long start = Rounds.now();
            for (int index = 0; index < BATCH; index++) {
                MAKE_CURRENT.invokeExact(CONTEXTS[index % spans]);
                capture(hasIds);
            }
            times[batch] = Rounds.now() - start;
        }
        Arrays.sort(times);
        return (double) times[times.length / 2] / BATCH;
    }

    /** Returns once a policy that is new has written its file. */
    private static void reload(boolean hasIds) throws IOException, InterruptedException {
        String file = "reloaded-" + ++reloads + ".jsonl";
        String policy = Files.readString(Path.of(hasIds ? "with.toml" : "without.toml"))
                + "\n[[policy]]\nname = 'new'\non = 'exception'\nclass = 'Spans$Reloaded'\nto = 'new'\n[sink.new]\npath = '" + file + "'";
        Files.move(Files.writeString(Path.of("next"), policy), Path.of("policy.toml"), StandardCopyOption.ATOMIC_MOVE);
        while (!Files.exists(Path.of(file))) {
            kept = new Reloaded();
            Thread.sleep(20);
        }
        Rounds.workerWhenIdle();
    }

    public static void main(String[] arguments) throws Throwable {
        Random random = new Random(1);
        makeContexts(random);
        List<String> sides = new ArrayList<>(List.of("with", "without", "without-again"));
        for (int round = -3; round < Integer.parseInt(arguments[0]); round++) {
            Collections.shuffle(sides, random);
            for (String side : sides) {
                boolean hasIds = side.equals("with");
                reload(hasIds);
                hot(hasIds, BATCH);
                String samples = "sample same-" + side + " " + hot(hasIds, 1) + "\nsample new-" + side + " " + hot(hasIds, BATCH)
                        + "\nsample cold-" + side + " " + Stacks.medianWhenCold(() -> capture(hasIds)) + "\n";
                System.out.print(round < 0 ? "" : samples);
            }
        }
    }
}
