import java.util.function.Consumer;

/** The Java half of sandwich.js. */
public final class Till {
    public void ring(String item, Consumer<String> scan) {
        scan.accept(item);
    }

    public Object price(String item) {
        return new IllegalStateException("no price for " + item);
    }
}
