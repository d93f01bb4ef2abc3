/** {@code changed/Till.java} has the same lines at the same bytecode indices, and other variables. */
public final class Till {
    private Till() {}

    public static RuntimeException sell(String message, Runnable meanwhile) {
        int price = 3;
        meanwhile.run();
        return new IllegalStateException(message + price);
    }
}
