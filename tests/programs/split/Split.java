/** Spends 60, 30 and 10 percent of its time in three methods. The JIT inlines all of them. */
public final class Split {
    private static long result;

    private Split() {}

    private static long spin(long state, int units) {
        for (int index = 0; index < units; index++) {
            state = (state ^ state >>> 29) * 0x9e3779b97f4a7c15L;
        }
        return state;
    }

    private static long sixty(long state, int units) {
        return spin(state, 6 * units);
    }

    private static long thirty(long state, int units) {
        return spin(state, 3 * units);
    }

    private static long ten(long state, int units) {
        return spin(state, units);
    }

    private static void round(int units) {
        result = ten(thirty(sixty(result | 1, units), units), units);
    }

    private static void steady() {
        Pace pace = Pace.steady();
        for (int units; (units = pace.next()) > 0; ) {
            round(units);
        }
    }

    private static void bursts() {
        Pace pace = Pace.bursts();
        for (int units; (units = pace.next()) > 0; ) {
            round(units);
        }
    }

    private static void all() {
        // So that `round` is compiled as a whole, and not loop by loop.
        for (int again = 0; again < 200_000; again++) {
            round(20);
        }
        steady();
        bursts();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length == 0) {
            all();
        } else {
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, (Runnable) Split::all)).join();
        }
    }
}
