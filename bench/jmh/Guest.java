/** What api.rb needs of Java: a runtime would call the API from there. */
public final class Guest {
    static volatile Object kept;

    private Guest() {}

    /** CPU time for each call. */
    public static double nearest(int times) {
        long start = Rounds.now();
        for (int index = 0; index < times; index++) {
            kept = stackglot.Stacks.nearestGuest().orElseThrow();
        }
        return (double) (Rounds.now() - start) / times;
    }

    /** The time of one call, by the wall clock. */
    public static long nearestWhenCold() {
        Probe.chill();
        long start = System.nanoTime();
        kept = stackglot.Stacks.nearestGuest().orElseThrow();
        return System.nanoTime() - start;
    }
}
