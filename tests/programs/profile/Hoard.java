/** Keeps all that it makes, and prints how many bytes that is. */
public final class Hoard {
    private static final int SIZE = 16;
    private static Hoard last;
    private final Hoard earlier = last;

    private Hoard() {}

    public static void main(String[] arguments) throws InterruptedException {
        // A thread takes up the agent's interval only after its first sample.
        int count = (new byte[16 << 20])[0];
        for (int number = Integer.parseInt(arguments[0]); number > 0; number--) {
            last = new Hoard();
            if (number % 1000 == 0) {
                Thread.sleep(10);
            }
        }
        Thread.sleep(100);
        Object[] garbage = {new Hoard()};
        garbage[0] = null;
        System.gc();
        for (Hoard next = last; next != null; next = next.earlier) {
            count++;
        }
        System.out.println("kept " + count * SIZE);
    }
}
