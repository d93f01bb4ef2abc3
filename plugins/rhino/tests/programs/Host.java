import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.EvaluatorException;
import org.mozilla.javascript.NativeJavaClass;
import org.mozilla.javascript.ScriptStackElement;
import org.mozilla.javascript.Scriptable;

/** Runs scripts from the class path. Usage: Host MODE:SCRIPT... */
public final class Host {
    private static String label;

    private Host() {}

    /** Prints Rhino's own stack at the place where it is made. */
    public static final class Probe extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Probe(String name) {
            super(label + " " + name);
            StringBuilder line = new StringBuilder("STACK\t" + label + " " + name);
            for (ScriptStackElement frame : new EvaluatorException("").getScriptStack()) {
                String function = frame.functionName;
                boolean named = function != null && !function.equals("anonymous");
                line.append('\t').append(named ? function : "<anonymous>").append(' ');
                line.append(frame.fileName).append(frame.lineNumber > 0 ? ":" + frame.lineNumber : "");
            }
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) throws IOException {
        for (String argument : arguments) {
            String[] parts = argument.split(":");
            enter(parts[0], parts[1], null);
        }
    }

    /** The script can call {@code next}. */
    @SuppressWarnings("deprecation")
    public static void enter(String mode, String script, Runnable next) throws IOException {
        label = mode + " " + script;
        try (Context context = Context.enter()) {
            context.setLanguageVersion(Context.VERSION_ES6);
            // Without debug information, the interpreter makes tail calls.
            context.setGeneratingDebug(!mode.equals("tail-calls"));
            context.setOptimizationLevel(mode.equals("compiled") ? 9 : -1);
            Scriptable scope = context.initStandardObjects();
            scope.put("Host", scope, new NativeJavaClass(scope, Host.class));
            scope.put("Probe", scope, new NativeJavaClass(scope, Probe.class));
            scope.put("next", scope, Context.javaToJS(next, scope));
            scope.put("hasGenerators", scope, true);
            run(scope, read(script), script);
        }
    }

    public static void run(Scriptable scope, String source, String name) {
        Context.getCurrentContext().evaluateString(scope, source, name, 1, null);
    }

    public static String read(String resource) throws IOException {
        try (InputStream in = Host.class.getResourceAsStream(resource)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    public static void relay(Runnable callback) {
        callback.run();
    }

    public static void swallow(Runnable callback) {
        try {
            callback.run();
        } catch (RuntimeException expected) {
            return;
        }
        throw new AssertionError("nothing was thrown");
    }
}
