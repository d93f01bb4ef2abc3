import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/**
 * Runs nested.js in one class loader for each class path, each called by the one before.
 * Usage: Embedder MODE CLASS_PATH...
 */
public final class Embedder {
    private Embedder() {}

    public static void main(String[] arguments) {
        enter(arguments, 1);
    }

    private static void enter(String[] arguments, int index) {
        if (index == arguments.length) {
            return;
        }
        try {
            List<URL> urls = new ArrayList<>();
            for (String entry : arguments[index].split(":")) {
                urls.add(new File(entry).toURI().toURL());
            }
            ClassLoader parent = ClassLoader.getPlatformClassLoader();
            ClassLoader loader = new URLClassLoader(urls.toArray(new URL[0]), parent);
            Thread.currentThread().setContextClassLoader(loader);
            Runnable next = () -> enter(arguments, index + 1);
            loader.loadClass("Host")
                .getMethod("enter", String.class, String.class, Runnable.class)
                .invoke(null, arguments[0], "nested.js", next);
        } catch (ReflectiveOperationException | java.io.IOException e) {
            throw new IllegalStateException(e);
        }
    }
}
