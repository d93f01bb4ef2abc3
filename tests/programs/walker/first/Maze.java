import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.SplittableRandom;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Goes down a seeded random path of every kind of call, and compares stacks on the way. */
final class Maze implements IntConsumer {
    private static final MethodHandle HANDLE;
    private static final Method METHOD;

    static {
        try {
            MethodType type = MethodType.methodType(void.class, int.class);
            HANDLE = MethodHandles.lookup().findVirtual(Maze.class, "accept", type);
            METHOD = Maze.class.getMethod("accept", int.class);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    private final SplittableRandom random;
    private final Runnable atBottom;
    private int left;

    Maze(long seed, Runnable atBottom) {
        this.random = new SplittableRandom(seed);
        this.atBottom = atBottom;
    }

    void wander(int captures) {
        for (left = captures; left > 0; ) {
            accept(1 + random.nextInt(14));
        }
    }

    @Override
    public void accept(int depth) {
        if (depth == 0) {
            atBottom.run();
            compare();
            return;
        }
        int next = depth - 1;
        switch (random.nextInt(16)) {
            case 0:
            case 1:
                tiny(next);
                break;
            case 2:
                chain(next);
                break;
            case 3:
                locked(next);
                break;
            case 4:
                neverCompiled(next);
                break;
            case 5:
                handled(next);
                break;
            case 6:
                reflected(next);
                break;
            case 7:
                IntStream.of(next).forEach(this);
                break;
            case 8:
                Probe.callBack(() -> accept(next));
                break;
            case 9:
            case 10:
                Shifting.pass(this, next);
                break;
            case 11:
            case 12:
            case 13:
                Walk.passing.accept(this, next);
                break;
            case 14:
                wide(next, 1L, 2.0, this, 3L, 4.0, this, 5L, 6.0, this);
                break;
            default:
                caught(next);
        }
        // On the way back, frames above may have been deoptimised or made obsolete.
        if (random.nextBoolean()) {
            compare();
        }
    }

    private void compare() {
        left--;
        Probe.compare(1 + random.nextInt(40));
    }

    private void tiny(int depth) {
        accept(depth);
    }

    private void chain(int depth) {
        link(depth, 1);
    }

    private void link(int depth, int more) {
        if (more > 0) {
            link(depth, more - 1);
        } else {
            tiny(depth);
        }
    }

    private synchronized void locked(int depth) {
        accept(depth);
    }

    private void neverCompiled(int depth) {
        accept(depth);
    }

    private void handled(int depth) {
        try {
            HANDLE.invokeExact(this, depth);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private void reflected(int depth) {
        try {
            METHOD.invoke(this, depth);
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    /** Its arguments do not fit in registers. */
    private void wide(int depth, long a, double b, Object c, long d, double e, Object f, long g, double h, Object i) {
        accept(c == f && f == i && a + d + g > b + e + h ? 0 : depth);
    }

    private void caught(int depth) {
        try {
            throw new IllegalStateException();
        } catch (IllegalStateException e) {
            accept(depth);
        }
    }
}
