/** Throws from a branch that C2 has left out, where one variable is dead. */
public final class Deoptimised {
    private Deoptimised() {}

    private static int check(int live) {
        int dead = live + 7;
        int result = dead * 3;
        if (live < 0) {
            throw new IllegalStateException(Integer.toString(live));
        }
        return result;
    }

    public static void main(String[] arguments) {
        for (int index = 100_000; ; index--) {
            check(index);
        }
    }
}
