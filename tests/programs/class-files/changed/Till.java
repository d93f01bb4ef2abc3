/** What {@code running/Till.java} is redefined as. */
public final class Till {
    private Till() {}

    public static RuntimeException sell(String message, Runnable meanwhile) {
        float weight = 2;
        meanwhile.run();
        return new IllegalStateException(message + weight);
    }
}
