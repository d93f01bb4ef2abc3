import java.io.PrintWriter;
import java.io.Writer;

/** Reports more exceptions from one place than have their stacks kept, and reads some that only hold a stack. */
public final class Reported {
    private Reported() {}

    private static void fail(int number, Object value) {
        if (number % 2 == 0) {
            throw new IllegalStateException("number " + number);
        }
        System.out.println((String) value);
    }

    public static void main(String[] arguments) throws Exception {
        for (int time = 0; time < Integer.parseInt(arguments[0]) && !Twins.isServed(new Throwable()); time++) {
            Thread.sleep(10);
        }
        RuntimeException[] caught = new RuntimeException[400];
        for (int number = 0; number < caught.length; number++) {
            try {
                fail(number, number);
            } catch (RuntimeException e) {
                caught[number] = e;
            }
            new RuntimeException().getStackTrace();
        }
        for (RuntimeException e : caught) {
            e.printStackTrace(new PrintWriter(Writer.nullWriter()));
        }
        System.out.println(Twins.isServed(caught[caught.length - 1]));
    }
}
