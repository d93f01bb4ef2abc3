import java.nio.file.Files;
import java.nio.file.Path;

/** Runs a file in Rhino, which is not needed to compile this. usage: Script LEVEL FILE */
public final class Script {
    private Script() {}

    public static void main(String[] arguments) throws Exception {
        Class<?> type = Class.forName("org.mozilla.javascript.Context");
        Object context = type.getMethod("enter").invoke(null);
        type.getMethod("setOptimizationLevel", int.class).invoke(context, Integer.parseInt(arguments[0]));
        Object scope = type.getMethod("initStandardObjects").invoke(context);
        Class<?> scriptable = Class.forName("org.mozilla.javascript.Scriptable");
        type.getMethod("evaluateString", scriptable, String.class, String.class, int.class, Object.class)
                .invoke(context, scope, Files.readString(Path.of(arguments[1])), arguments[1], 1, null);
    }
}
