import java.util.Random;
import java.util.function.IntBinaryOperator;

/** Each call has a line of its own, so the source says which stacks are possible. */
final class Stairs {
    private static final int PATHS = 64;
    static volatile Object litter;

    private Stairs() {}

    /** Has one language's {@code tour} take some paths, and checks its sum. */
    static void check(Random random, IntBinaryOperator tour) {
        int first = 1 + random.nextInt(1 << 12);
        int sum = 0;
        for (int path = first; path < first + PATHS; path++) {
            int step = 0;
            for (int rest = path; rest > 1; rest >>= 1) {
                sum += step;
                step = (step + ((rest & 1) == 1 ? 1 : 3)) % 5;
            }
            sum += path % 16 == 0 ? -1 : 100;
        }
        Workload.expect(sum, tour.applyAsInt(first, first + PATHS));
    }

    static int tour(int first, int end) {
        int sum = 0;
        for (int path = first; path < end; path++) {
            sum += step0(path, path);
        }
        return sum;
    }

    static int step0(int path, int rest) {
        if (rest == 1) {
            return summit(path);
        }
        if ((rest & 1) == 1) {
            return 0 + step1(path, rest >> 1);
        }
        return 0 + step3(path, rest >> 1);
    }

    static int step1(int path, int rest) {
        if (rest == 1) {
            return summit(path);
        }
        if ((rest & 1) == 1) {
            return 1 + step2(path, rest >> 1);
        }
        return 1 + step4(path, rest >> 1);
    }

    static int step2(int path, int rest) {
        if (rest == 1) {
            return summit(path);
        }
        if ((rest & 1) == 1) {
            return 2 + step3(path, rest >> 1);
        }
        return 2 + step0(path, rest >> 1);
    }

    static int step3(int path, int rest) {
        if (rest == 1) {
            return summit(path);
        }
        if ((rest & 1) == 1) {
            return 3 + step4(path, rest >> 1);
        }
        return 3 + step1(path, rest >> 1);
    }

    static int step4(int path, int rest) {
        if (rest == 1) {
            return summit(path);
        }
        if ((rest & 1) == 1) {
            return 4 + step0(path, rest >> 1);
        }
        return 4 + step2(path, rest >> 1);
    }

    static int summit(int path) {
        int height = 0;
        for (; height < 100; height++) {
            litter = new int[height];
        }
        try {
            if (path % 16 == 0) {
                throw new IllegalStateException("slipped");
            }
            return height;
        } catch (IllegalStateException e) {
            return -1;
        }
    }
}
