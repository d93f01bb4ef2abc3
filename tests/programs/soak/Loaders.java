import java.lang.ref.WeakReference;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.Script;
import org.mozilla.javascript.Scriptable;

/** Each round compiles 100 scripts, each into a class loader of its own, has them throw, and drops them. */
final class Loaders implements Workload {
    private static final Queue<WeakReference<ClassLoader>> MADE = new ConcurrentLinkedQueue<>();

    private int count;

    @Override
    public void round(Random random) {
        try (Context context = Context.enter()) {
            Scriptable scope = context.initStandardObjects();
            for (int end = count + 100; count < end; count++) {
                String source = "(function job%d() { try { throw %<d; } catch (e) { return e; } })()".formatted(count);
                Script script = context.compileString(source, "job" + count + ".js", 1, null);
                MADE.add(new WeakReference<>(script.getClass().getClassLoader()));
                Workload.expect(count, (int) Context.toNumber(script.exec(context, scope)));
            }
        }
        if (count % 2000 == 0) {
            alive();
        }
    }

    /** How many of the loaders are left after a collection. */
    static int alive() {
        System.gc();
        MADE.removeIf(loader -> loader.refersTo(null));
        return MADE.size();
    }
}
