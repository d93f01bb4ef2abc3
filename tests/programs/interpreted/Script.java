import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.mozilla.javascript.Context;

/** Interprets a file with Rhino, whose own shell is in another jar from 1.8. */
public final class Script {
    private Script() {}

    @SuppressWarnings("deprecation")
    public static void main(String[] arguments) throws IOException {
        try (Context context = Context.enter()) {
            context.setOptimizationLevel(-1);
            context.evaluateString(context.initStandardObjects(), Files.readString(Path.of(arguments[0])), "it.js", 1, null);
        }
    }
}
