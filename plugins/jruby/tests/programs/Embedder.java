import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Starts each JRuby jar in a class loader of its own, then has each one fail on this thread. */
public class Embedder {
    public static void main(String[] jars) throws Exception {
        List<Object> containers = new ArrayList<>();
        for (String jar : jars) {
            ClassLoader loader = new URLClassLoader(new URL[] {Path.of(jar).toUri().toURL()});
            Thread.currentThread().setContextClassLoader(loader);
            Class<?> type = loader.loadClass("org.jruby.embed.ScriptingContainer");
            Object container = type.getConstructor().newInstance();
            run(container, "def pay" + containers.size() + "\n  [1].each { raise IOError }\nend");
            containers.add(container);
        }
        for (int n = 0; n < containers.size(); n++) {
            run(containers.get(n), "begin; pay" + n + "; rescue IOError; end");
        }
    }

    private static void run(Object container, String script) throws Exception {
        container.getClass().getMethod("runScriptlet", String.class).invoke(container, script);
    }
}
