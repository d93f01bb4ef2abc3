import java.io.IOException;
import java.lang.reflect.Field;
import java.util.function.DoubleSupplier;
import java.util.function.Supplier;

/**
 * What the agent adds to an exception, 100 frames down. The side without it switches the hook off,
 * so that both share one JVM and its compiled code.
 *
 * <p>usage: Throws traced | cold | verdicts
 */
@SuppressWarnings("serial")
public final class Throws {
    private static final class Unmatched extends RuntimeException {}

    private static final class Watched extends RuntimeException {}

    private static final class Counted extends RuntimeException {}

    private static final class Captured extends RuntimeException {
        Captured() {
            super("the message");
        }
    }

    /** Without the JVM's own walk, a difference of nanoseconds shows. */
    private static class Bare extends RuntimeException {
        Bare() {
            super(null, null, false, false);
        }
    }

    private static final class Leased extends Bare {}

    private static final class Rated extends Bare {}

    private static final class LeasedBySite extends Bare {}

    private static final class Fresh extends Bare {}

    static volatile Throwable kept;

    private Throws() {}

    private static double hot(int times, Supplier<Throwable> make) {
        long[] took = new long[1];
        Stacks.same(90, () -> {
            long start = Rounds.now();
            for (int index = 0; index < times; index++) {
                kept = make.get();
            }
            took[0] = Rounds.now() - start;
        });
        return (double) took[0] / times;
    }

    private static DoubleSupplier hooked(boolean armed, DoubleSupplier measure) {
        return () -> {
            try {
                Field field = Class.forName("java.lang.StackglotHook").getDeclaredField("armed");
                field.setAccessible(true);
                field.setBoolean(null, armed);
                double value = measure.getAsDouble();
                // So that each capture is written, and no side pays for the one before.
                Rounds.workerWhenIdle();
                return value;
            } catch (ReflectiveOperationException | IOException | InterruptedException e) {
                throw new AssertionError(e);
            }
        };
    }

    private interface Measure {
        double of(Supplier<Throwable> make);
    }

    private static Rounds traced(Measure measure) {
        return new Rounds()
                .add("plain", hooked(false, () -> measure.of(Unmatched::new)))
                .add("plain-again", hooked(false, () -> measure.of(Unmatched::new)))
                .add("unmatched", hooked(true, () -> measure.of(Unmatched::new)))
                .add("watched", hooked(true, () -> measure.of(Watched::new)))
                .add("counted", hooked(true, () -> measure.of(Counted::new)))
                .add("captured", hooked(true, () -> measure.of(Captured::new)));
    }

    public static void main(String[] arguments) {
        for (int index = 0; index < 30_000; index++) {
            hot(1, index % 3 == 0 ? Unmatched::new : index % 3 == 1 ? Bare::new : Throwable::new);
        }
        switch (arguments[0]) {
            case "traced":
                traced(make -> hot(1_000, make)).run(30, 100);
                break;
            case "cold":
                Stacks.compileVaried();
                traced(make -> hot(1_000, make)).run(20, 0);
                traced(make -> Stacks.medianWhenCold(() -> kept = make.get())).run(20, 40);
                break;
            default:
                new Rounds()
                        .add("throwable", hooked(false, () -> hot(1_000, Throwable::new)))
                        .add("match", hooked(true, () -> hot(20_000, Bare::new)))
                        .add("match-again", hooked(true, () -> hot(20_000, Bare::new)))
                        .add("leased", hooked(true, () -> hot(20_000, Leased::new)))
                        .add("rated", hooked(true, () -> hot(20_000, Rated::new)))
                        .add("leased-by-site", hooked(true, () -> hot(20_000, LeasedBySite::new)))
                        .add("fresh", hooked(true, () -> hot(20_000, Fresh::new)))
                        .run(15, 60);
        }
    }
}
