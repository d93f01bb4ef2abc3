import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** Runs a script on each of some class paths, each in a class loader of its own. */
public final class Loaders {
    private Loaders() {}

    public static void main(String[] arguments) throws Exception {
        for (String classPath : List.of(arguments).subList(1, arguments.length)) {
            List<URL> urls = new ArrayList<>();
            for (String entry : classPath.split(File.pathSeparator)) {
                urls.add(new File(entry).toURI().toURL());
            }
            var loader = new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
            Thread.currentThread().setContextClassLoader(loader);
            Object scripts = new String[] {arguments[0]};
            loader.loadClass("Scripts").getMethod("main", String[].class).invoke(null, scripts);
        }
    }
}
