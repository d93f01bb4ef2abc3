/** Does a fixed amount of work at the top of a very deep stack. */
public final class Deep {
    private static long state = 1;

    private Deep() {}

    private static void work() {
        for (int index = 0; index < 2_000_000; index++) {
            state = state * 31 + index;
        }
    }

    private static void descend(int depth) {
        if (depth > 1) {
            descend(depth - 1);
        } else {
            work();
        }
    }

    public static void main(String[] arguments) {
        descend(16_000);
    }
}
