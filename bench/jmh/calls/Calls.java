package calls;

import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.infra.Blackhole;
import stackglot.Stacks;

/** The API and {@code trace}, and their peers. Each is behind a call that is not inlined. */
@State(Scope.Thread)
@SuppressWarnings("serial")
public class Calls {
    private static final int BATCH = 1000;
    /** Enough to hide the start of a thread. */
    private static final int LONG_BATCH = 100_000;

    private static final StackWalker WALKER = StackWalker.getInstance();

    /** The stacks of the other benchmarks, which are in a package that cannot be imported. */
    private static final Method SAME = stacks("same", int.class, Runnable.class);
    private static final Method MEDIAN_WHEN_COLD = stacks("medianWhenCold", Runnable.class);

    static final class Plain extends RuntimeException {}

    static final class Traceless extends RuntimeException {}

    static final class Top extends RuntimeException {}

    @Param("caller")
    public String call;

    @Param("100")
    public int depth;

    private Supplier<Object> work;
    /** The frames that {@link #batch} adds to reach {@link #depth}; -1 until it has counted. */
    private int descent = -1;

    public Calls() {}

    @Setup
    public void choose() {
        work = switch (call) {
            case "throwable" -> Throwable::new;
            case "capture" -> () -> Stacks.capture(1024);
            case "stack-trace" -> () -> new Throwable().getStackTrace();
            case "thread-trace" -> () -> Thread.currentThread().getStackTrace();
            case "frames" -> () -> Stacks.capture(1024).frames();
            case "stack-walker" -> () -> WALKER.walk(frames -> frames.skip(1).findFirst());
            case "caller" -> Stacks::caller;
            case "plain" -> Plain::new;
            case "none" -> Traceless::new;
            case "top" -> Top::new;
            default -> throw new IllegalArgumentException(call);
        };
    }

    @Benchmark
    @OperationsPerInvocation(BATCH)
    public void hot(Blackhole sink) {
        batch(BATCH, sink);
    }

    /** JMH's own frames are more than ten, so a shallow stack needs another thread. */
    @Benchmark
    @OperationsPerInvocation(LONG_BATCH)
    public void onNewThread(Blackhole sink) throws InterruptedException {
        Thread thread = new Thread(() -> batch(LONG_BATCH, sink));
        thread.start();
        thread.join();
    }

    /** JMH cannot leave the building of a stack out of its own timing. */
    @State(Scope.Thread)
    @AuxCounters(AuxCounters.Type.EVENTS)
    public static class Cold {
        public double nanos;
        public long medians;

        public Cold() {}

        @Setup(Level.Iteration)
        public void reset() {
            nanos = medians = 0;
        }
    }

    @Benchmark
    public void cold(Cold cold, Blackhole sink) {
        cold.nanos += (Double) invoke(MEDIAN_WHEN_COLD, (Runnable) () -> sink.consume(work.get()));
        cold.medians++;
    }

    private void batch(int times, Blackhole sink) {
        if (descent < 0) {
            invoke(SAME, 0, (Runnable) () -> descent = Math.max(0, depth - Stacks.capture(depth).frames().size()));
        }
        invoke(SAME, descent, (Runnable) () -> {
            for (int index = 0; index < times; index++) {
                sink.consume(work.get());
            }
        });
    }

    private static Method stacks(String name, Class<?>... parameters) {
        try {
            Method method = Class.forName("Stacks").getDeclaredMethod(name, parameters);
            method.setAccessible(true);
            return method;
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private static Object invoke(Method method, Object... arguments) {
        try {
            return method.invoke(null, arguments);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }
}
