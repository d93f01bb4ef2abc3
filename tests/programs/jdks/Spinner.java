/** Computes without end, under a frame whose variable is still needed. */
public final class Spinner {
    static volatile long sum;

    private Spinner() {}

    private static void spin(String label) {
        System.out.println("spinning");
        while (sum >= 0) {
            sum = Long.toString(sum).length();
        }
        System.out.println(label);
    }

    public static void main(String[] arguments) {
        spin(arguments[0]);
    }
}
