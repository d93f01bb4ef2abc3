/** What the tests' policies capture. Making one is enough. */
final class Stop extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Off while a program warms up. */
    static boolean armed = true;

    Stop(String place) {
        super(place);
    }

    /** The tests keep this from the JIT, so that arming it deoptimises no caller. */
    static void at(String place) {
        if (armed) {
            new Stop(place);
        }
    }
}
