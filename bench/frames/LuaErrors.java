import org.luaj.vm2.LuaValue;
import org.luaj.vm2.lib.jse.JsePlatform;

/** A Lua error, 30 calls deep, with and without its capture, beside `debug.traceback`. */
public final class LuaErrors {
    private static final int COUNT = 2000;

    private LuaErrors() {}

    private static double time(LuaValue script, String work, String thread) {
        Thread.currentThread().setName(thread);
        long start = Rounds.now();
        script.call(LuaValue.valueOf(work), LuaValue.valueOf(COUNT));
        return (double) (Rounds.now() - start) / COUNT;
    }

    public static void main(String[] arguments) {
        // With the debug library, each error would also make a traceback.
        LuaValue plain = JsePlatform.standardGlobals().loadfile(arguments[0]).call();
        LuaValue debug = JsePlatform.debugGlobals().loadfile(arguments[0]).call();
        new Rounds()
                .add("traceback", () -> time(debug, "tracebacks", "ignored"))
                .add("traceback-again", () -> time(debug, "tracebacks", "ignored"))
                .add("error", () -> time(plain, "errors", "ignored"))
                .addCaptures("captured", COUNT, () -> time(plain, "errors", "captured"))
                .run(15, 21);
    }
}
