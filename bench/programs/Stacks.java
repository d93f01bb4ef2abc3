import java.util.SplittableRandom;

/** Stacks of a given depth: always the same one, or a different one each time. */
public final class Stacks {
    private static final SplittableRandom RANDOM = new SplittableRandom(1);
    /** Larger than a core's own caches. */
    private static final long[] BALLAST = new long[(2 << 20) / 8];

    private Stacks() {}

    /** Three methods in a ring, which the compiler inlines about three to a frame. */
    static void same(int depth, Runnable work) {
        if (depth < 3) {
            work.run();
        } else {
            sameSecond(depth - 3, work);
        }
    }

    private static void sameSecond(int depth, Runnable work) {
        sameThird(depth, work);
    }

    private static void sameThird(int depth, Runnable work) {
        same(depth, work);
    }

    public interface Step {
        void take(int depth, Runnable work);
    }

    private static final Step[] STEPS = steps(512);

    /** Each step is a class of its own, so a stack's frames are spread over many compiled methods. */
    private static Step[] steps(int count) {
        try (var in = Stacks.class.getResourceAsStream("Stacks$Hop.class")) {
            byte[] bytes = in.readAllBytes();
            Step[] steps = new Step[count];
            for (int index = 0; index < count; index++) {
                steps[index] = (Step) new Copier().copy(bytes).getConstructor().newInstance();
            }
            return steps;
        } catch (ReflectiveOperationException | java.io.IOException e) {
            throw new AssertionError(e);
        }
    }

    private static final class Copier extends ClassLoader {
        Class<?> copy(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static final class Hop implements Step {
        public Hop() {}

        @Override
        public void take(int depth, Runnable work) {
            varied(depth, work);
        }
    }

    public static void varied(int depth, Runnable work) {
        if (depth < 2) {
            work.run();
        } else {
            STEPS[RANDOM.nextInt(STEPS.length)].take(depth - 2, work);
        }
    }

    /**
     * The median time of one call of {@code work}, each on another stack of 100 frames. The clock is
     * the wall's, since reading CPU time takes too long.
     */
    static double medianWhenCold(Runnable work) {
        long[] times = new long[41];
        for (int index = 0; index < times.length; index++) {
            int at = index;
            varied(92, () -> {
                chill();
                long start = System.nanoTime();
                work.run();
                times[at] = System.nanoTime() - start;
            });
        }
        java.util.Arrays.sort(times);
        return times[times.length / 2];
    }

    static void compileVaried() {
        for (int index = 0; index < 200_000; index++) {
            varied(100, () -> {});
        }
    }

    /** Pushes the stack, and whatever describes it, out of the processor's nearest caches. */
    private static void chill() {
        for (int index = 0; index < BALLAST.length; index += 8) {
            BALLAST[index]++;
        }
    }
}
