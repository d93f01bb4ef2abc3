/** Prints the Java trace of an exception, as a logger would, before JRuby can rewrite it. */
public final class Parser {
    private Parser() {}

    public static void parse(String text) {
        for (StackTraceElement element : new NumberFormatException(text).getStackTrace()) {
            System.out.println(element);
        }
    }
}
