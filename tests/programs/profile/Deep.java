/** Does a fixed amount of work at the top of a very deep stack, and prints the CPU time that it took. */
public final class Deep {
    private static long state = 1;

    private Deep() {}

    private static long now() {
        return java.lang.management.ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    private static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        long start = now();
        for (int index = 0; index < 2_000_000; index++) {
            state = state * 31 + index;
        }
        System.out.println("work " + (now() - start));
    }

    public static void main(String[] arguments) {
        descend(16_000);
    }
}
