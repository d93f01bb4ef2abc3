import java.util.Arrays;
import java.util.Scanner;

/** Makes two exceptions on one line, and first reads their traces after a line of input. */
public final class Detached {
    private Detached() {}

    private static Throwable[] pair(int depth) {
        return depth > 0 ? pair(depth - 1) : new Throwable[] {new RuntimeException(), new NullPointerException()};
    }

    public static void main(String[] arguments) throws Exception {
        Throwable[] kept = pair(20);
        for (int time = 0; time < Integer.parseInt(arguments[0]) && !Twins.isServed(kept[0]); time++) {
            Thread.sleep(10);
            kept = pair(20);
        }
        System.out.println("served: " + Twins.isServed(kept[0]));
        new Scanner(System.in).nextLine();
        System.gc();
        System.out.println("served: " + Twins.isServed(new RuntimeException()));
        StackTraceElement[] ours = kept[0].getStackTrace();
        System.out.println(ours.length + " equal: " + Arrays.equals(ours, kept[1].getStackTrace()));
    }
}
