/** An exception that is thrown through 20 calls, and caught. */
public final class Unwinds {
    private Unwinds() {}

    private static double measure() {
        long start = Rounds.now();
        for (int index = 0; index < 2_000; index++) {
            try {
                Stacks.same(20, () -> {
                    throw new IllegalStateException();
                });
            } catch (IllegalStateException expected) {
                continue;
            }
        }
        return (Rounds.now() - start) / 2_000.0;
    }

    public static void main(String[] arguments) {
        new Rounds().add(arguments[0], Unwinds::measure).run(15, 3);
    }
}
