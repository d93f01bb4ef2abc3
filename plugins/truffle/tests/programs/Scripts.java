import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.Engine;
import org.graalvm.polyglot.Source;

/** Runs scripts in one context. With `--shared`, its engine is one that contexts can share. */
public final class Scripts {
    private Scripts() {}

    public static void main(String[] arguments) throws IOException {
        Context.Builder builder = Context.newBuilder("js").allowAllAccess(true);
        builder.option("js.stack-trace-api", "true");
        if (arguments[0].equals("--shared")) {
            builder.engine(Engine.create());
        }
        try (Context context = builder.build()) {
            for (String name : arguments) {
                if (!name.startsWith("--")) {
                    context.eval(Source.newBuilder("js", new File(name)).build());
                }
            }
        }
    }

    /** Makes an exception, which is enough to be captured. */
    public static Object note(String label) {
        return new IllegalStateException(label);
    }

    public static void fail(String label) {
        throw new IllegalStateException(label);
    }

    public static void relay(Runnable script) {
        script.run();
    }

    public static String resource(String name) throws IOException {
        try (var stream = ClassLoader.getSystemResourceAsStream(name)) {
            return new String(stream.readAllBytes(), StandardCharsets.UTF_8);
        }
    }
}
