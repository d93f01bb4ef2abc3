import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import javax.script.ScriptEngine;
import javax.script.ScriptException;
import org.openjdk.nashorn.api.scripting.NashornException;
import org.openjdk.nashorn.api.scripting.NashornScriptEngineFactory;

/** Runs scripts from the class path. Usage: Host MODE:SCRIPT... */
public final class Host {
    private static String label;
    private static ScriptEngine engine;

    private Host() {}

    /** Prints Nashorn's own stack at the place where it is made. */
    public static final class Probe extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Probe(String name) {
            super(label + " " + name);
            StringBuilder line = new StringBuilder("STACK\t" + label + " " + name);
            for (StackTraceElement frame : NashornException.getScriptFrames(new Throwable())) {
                line.append('\t').append(frame.getMethodName()).append(' ');
                line.append(frame.getFileName()).append(':').append(frame.getLineNumber());
            }
            System.out.println(line);
        }
    }

    public static void main(String[] arguments) throws IOException, ScriptException {
        for (String argument : arguments) {
            String[] parts = argument.split(":");
            enter(parts[0], parts[1], null);
        }
    }

    /** The script can call {@code next}. */
    public static void enter(String mode, String script, Runnable next)
            throws IOException, ScriptException {
        label = mode + " " + script;
        boolean tuned = mode.equals("optimistic");
        engine = new NashornScriptEngineFactory().getScriptEngine(
            "--language=es6", "--optimistic-types=" + tuned, "--lazy-compilation=" + tuned);
        engine.put("next", next);
        engine.eval("var Host = Java.type('Host'), Probe = Host.Probe, hasGenerators = false");
        run(null, read(script), script);
    }

    public static void run(Object scope, String source, String name) throws ScriptException {
        engine.put(ScriptEngine.FILENAME, name);
        engine.eval(source);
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
