import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.Function;

/** Usage: Embedder ROUNDS JAR... Runs a script of the first Groovy, which runs one of the next. */
public class Embedder {
    private static final String RULES = """
        class Rule {
            def check(next) { [1].each { next.run() } }
        }
        return { next -> new Rule().check(next) } as java.util.function.Function
        """;

    @SuppressWarnings("unchecked")
    private static Function<Runnable, Object> rules(String jar, String file) throws Exception {
        ClassLoader loader = new URLClassLoader(new URL[] {new File(jar).toURI().toURL()});
        Thread.currentThread().setContextClassLoader(loader);
        Class<?> shell = loader.loadClass("groovy.lang.GroovyShell");
        return (Function<Runnable, Object>) shell.getMethod("evaluate", String.class, String.class)
            .invoke(shell.getConstructor().newInstance(), RULES, file);
    }

    /** One step between the scripts, in Java. */
    public record Step(Function<Runnable, Object> rules, Runnable next) implements Runnable {
        @Override
        public void run() {
            rules.apply(next);
        }
    }

    /** The innermost step. */
    public static class Probe implements Runnable {
        /** Makes one. */
        public Probe() {}

        @Override
        public void run() {
            new IllegalStateException("embedded");
        }
    }

    public static void main(String[] arguments) throws Exception {
        Runnable inner = new Step(rules(arguments[2], "Script1.groovy"), new Probe());
        Runnable outer = new Step(rules(arguments[1], "pricing.rules"), inner);
        for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
            outer.run();
        }
    }
}
