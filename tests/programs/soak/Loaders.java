import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.mozilla.javascript.CompilerEnvirons;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.DefiningClassLoader;
import org.mozilla.javascript.Script;
import org.mozilla.javascript.Scriptable;
import org.mozilla.javascript.optimizer.ClassCompiler;

/** Each round loads 100 scripts, each in a class loader of its own, has them throw, and drops them. */
final class Loaders implements Workload {
    private static final Queue<WeakReference<ClassLoader>> MADE = new ConcurrentLinkedQueue<>();
    private static final int FIRST = 10_000_000;
    private static final String NAME = "job" + FIRST;
    private static final String SOURCE =
            "function fail() { throw 7; } (function " + NAME + "() { try { fail(); } catch (e) { return e; } })()";

    /** Rhino's compiler is slow, so each script is this class file with new names in it. */
    private final String template = new String(
            (byte[]) new ClassCompiler(new CompilerEnvirons()).compileToClassFiles(SOURCE, NAME + ".js", 1, NAME)[1],
            StandardCharsets.ISO_8859_1);
    private int count = FIRST;

    @Override
    public void round(Random random) throws ReflectiveOperationException {
        try (Context context = Context.enter()) {
            Scriptable scope = context.initStandardObjects();
            for (int end = count + 100; count < end; count++) {
                byte[] bytes = template.replace(NAME, "job" + count).getBytes(StandardCharsets.ISO_8859_1);
                DefiningClassLoader loader = new DefiningClassLoader();
                MADE.add(new WeakReference<>(loader));
                Script script = (Script) loader.defineClass("job" + count, bytes).getConstructor().newInstance();
                Workload.expect(7.0, Context.toNumber(script.exec(context, scope)));
            }
        }
        if (count % 5000 == 0) {
            alive();
        }
    }

    /** How many of the loaders are left after a collection. */
    static int alive() {
        System.gc();
        MADE.removeIf(loader -> loader.get() == null);
        return MADE.size();
    }
}
