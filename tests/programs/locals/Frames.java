/** Stops in frames that have run often enough to be compiled. The last round has n = 7. */
public final class Frames {
    static final class Point {
        final int x;
        final int y;

        Point(int x, int y) {
            this.x = x;
            this.y = y;
        }
    }

    private static long sink;
    private int id = 3;

    private Frames() {}

    long parameters(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text) {
        Stop.at("parameters");
        return id + (z ? 1 : 0) + b + c + s + i + j + (long) f + (long) d + text.length();
    }

    static long computed(int n) {
        int negative = -n;
        long wide = (long) n << 40 | 5;
        float half = n / 2f;
        double quarter = n / -4.0;
        int[] pair = {n, n + 1};
        sink += System.identityHashCode(pair) & 1;
        Stop.at("computed");
        return n + negative + wide + (long) half + (long) quarter + pair[1];
    }

    static long zeros(int zero, long wide, double real, boolean no, Object nothing) {
        Stop.at("zeros");
        return zero + wide + (long) real + (no ? 1 : 0) + (nothing == null ? 1 : 0);
    }

    static int dead(int n, String text) {
        long wide = n * 3L;
        double real = n * 0.5;
        int kept = (int) (wide + real) + text.length();
        Stop.at("dead");
        return kept;
    }

    static int replaced(int n) {
        Point point = new Point(n, n + 1);
        Stop.at("replaced");
        return n + point.x + point.y;
    }

    static int reused(int n) {
        if (n > 0) {
            String first = "first";
            sink += first.length();
        }
        int second = n + 1;
        Stop.at("reused");
        return n + second;
    }

    static int outer(int n) {
        int doubled = n * 2;
        return inner(doubled + 1) + n + doubled;
    }

    static int inner(int odd) {
        Stop.at("inlined");
        return odd;
    }

    static int divide(int n, int divisor, String text) {
        int quotient = n / divisor;
        return quotient + n + text.length();
    }

    static int delegate(int n, int divisor, String text) {
        return divide(n, divisor, text) + n + text.length();
    }

    static int dereference(int n, Frames frames, String text) {
        int id = frames.id();
        return id + n + text.length();
    }

    private int id() {
        return id;
    }

    static void round(Frames frames, int n) {
        String text = Stop.armed ? "last" : "warm";
        sink += frames.parameters(n > 0, (byte) -n, (char) ('a' + n), (short) (n * -1000), n * -100_000,
                n * -10_000_000_000L, n + 0.25f, n * 1e20, text);
        sink += computed(n) + zeros(n - 7, n - 7, n - 7, n != 7, n == 7 ? null : text);
        sink += dead(n, text) + replaced(n) + reused(n) + outer(n);
        try {
            sink += delegate(n, Stop.armed ? 0 : 1, text);
        } catch (ArithmeticException expected) {
            sink++;
        }
        try {
            sink += dereference(n, Stop.armed ? null : frames, text);
        } catch (NullPointerException expected) {
            sink++;
        }
    }

    public static void main(String[] arguments) {
        Frames frames = new Frames();
        Stop.armed = false;
        for (int i = Integer.parseInt(arguments[0]); i > 0; i--) {
            round(frames, i % 16);
        }
        Stop.armed = true;
        round(frames, 7);
    }
}
