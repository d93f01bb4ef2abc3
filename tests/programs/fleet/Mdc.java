import java.lang.reflect.Method;
import java.util.Random;

/**
 * Changes a logger's context at random. After each change it makes an exception, whose message is what the logger
 * says of the keys {@code user.id}, {@code mandant-ü} and {@code Aa}.
 *
 * <p>usage: Mdc CLASS, where that is SLF4J's MDC or Log4j's ThreadContext
 */
public final class Mdc {
    /** {@code BB} has the hash of {@code Aa}. */
    private static final String[] KEYS = {"user.id", "mandant-ü", "Aa", "BB", "user", "user.id2", "password"};

    private Mdc() {}

    public static void main(String[] arguments) throws Exception {
        Class<?> context = Class.forName(arguments[0]);
        Method put = context.getMethod("put", String.class, String.class);
        Method get = context.getMethod("get", String.class);
        Method remove = context.getMethod("remove", String.class);
        Random random = new Random(1);
        for (int step = 0; step < 300; step++) {
            String key = step % 5 == 4 ? "other-" + step : KEYS[random.nextInt(KEYS.length)];
            if (random.nextInt(3) == 0) {
                remove.invoke(null, key);
            } else {
                put.invoke(null, key, (step % 2 == 0 ? "é" : "値") + step);
            }
            String message = get.invoke(null, KEYS[0]) + " " + get.invoke(null, KEYS[1]) + " " + get.invoke(null, KEYS[2]);
            new UnsupportedOperationException(message).hashCode();
        }
    }
}
