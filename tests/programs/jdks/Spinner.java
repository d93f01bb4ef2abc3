/** Computes without end and allocates nothing, under a frame whose variable is still needed. */
public final class Spinner {
    static volatile long sum;

    private Spinner() {}

    private static void add() {
        while (sum >= 0) {
            sum = Long.bitCount(sum);
        }
    }

    private static void spin(String label) {
        System.out.println("spinning");
        add();
        System.out.println(label);
    }

    public static void main(String[] arguments) {
        spin(arguments[0]);
    }
}
