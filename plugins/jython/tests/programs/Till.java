import java.util.function.Consumer;

/** Java code that Python calls, and that calls Python. */
public class Till {
    public static void ring(String item, Consumer<String> scanner) {
        scanner.accept(item);
    }

    public static int price(String item) {
        throw new IllegalStateException("no price for " + item);
    }
}
