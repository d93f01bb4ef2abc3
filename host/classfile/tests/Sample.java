/** Each method has one call of {@code stop}, where the tests ask for its variables. */
final class Sample {
    private Sample() {}

    static void stop() {}

    long kinds(boolean z, byte b, char c, short s, long j, float f, double d, int[][] größe) {
        String text = "t";
        stop();
        return j + text.length();
    }

    static int branches(int n) {
        int late;
        if (n > 0) {
            long wide = n;
            n += (int) wide;
        } else {
            String narrow = "n";
            n += narrow.length();
        }
        stop();
        late = n;
        return late;
    }

    static int handler(int caught, int overwritten, int counter) {
        try {
            stop();
            overwritten = 1;
            counter++;
            return overwritten;
        } catch (RuntimeException e) {
            return caught;
        }
    }

    static int loop(int dense, int sparse, int unused) {
        for (int i = 0; i < 9; i++) {
            switch (i) {
                case 1, 2, 3 -> i += dense;
                default -> i += 1000;
            }
            switch (i) {
                case 1, 1000 -> i += sparse;
                default -> stop();
            }
        }
        return 0;
    }
}
