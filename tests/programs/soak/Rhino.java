import java.io.IOException;
import java.nio.file.Files;
import java.util.Random;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.Function;
import org.mozilla.javascript.Scriptable;

/** The stairs in Rhino, interpreted or compiled by chance. */
final class Rhino implements Workload {
    @Override
    @SuppressWarnings("deprecation")
    public void round(Random random) throws IOException {
        try (Context context = Context.enter()) {
            context.setOptimizationLevel(random.nextBoolean() ? 9 : -1);
            Scriptable scope = context.initStandardObjects();
            context.evaluateString(scope, Files.readString(Soak.SOURCES.resolve("stairs.js")), "stairs.js", 1, null);
            Function function = (Function) scope.get("tour", scope);
            for (int repeat = 0; repeat < 10; repeat++) {
                Stairs.check(random, (first, end) ->
                        (int) Context.toNumber(function.call(context, scope, scope, new Object[] {first, end})));
            }
        }
    }
}
