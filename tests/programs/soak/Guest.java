import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import javax.script.Invocable;
import javax.script.ScriptEngine;
import javax.script.ScriptEngineManager;
import javax.script.ScriptException;

/** The stairs in a script engine, whose jar is in the property {@code soak.ENGINE}. */
final class Guest implements Workload {
    private final ScriptEngine engine;
    private final String source;
    private int rounds;

    Guest(String name, String script) throws IOException {
        // JRuby and Jython bundle different versions of the same libraries.
        URL[] jar = {Path.of(System.getProperty("soak." + name)).toUri().toURL()};
        ClassLoader loader = new URLClassLoader(jar, ClassLoader.getPlatformClassLoader());
        Thread.currentThread().setContextClassLoader(loader);
        engine = new ScriptEngineManager(loader).getEngineByName(name);
        engine.put(ScriptEngine.FILENAME, script);
        source = Files.readString(Soak.SOURCES.resolve(script));
    }

    @Override
    public void round(Random random) throws ScriptException {
        // New definitions start in the interpreter, and the old ones' classes can unload.
        if (rounds++ % 50 == 0) {
            engine.eval(source);
        }
        Stairs.check(random, this::call);
    }

    private int call(int first, int end) {
        try {
            return ((Number) ((Invocable) engine).invokeFunction("tour", first, end)).intValue();
        } catch (ScriptException | NoSuchMethodException e) {
            throw new IllegalStateException(e);
        }
    }
}
