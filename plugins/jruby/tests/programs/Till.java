import java.util.function.Consumer;

/** The Java half of sandwich.rb. */
public class Till {
    public static void ring(String item, Consumer<String> scanner) {
        scanner.accept(item);
    }

    public static int price(String text) {
        throw new IllegalStateException(text);
    }
}
