import java.io.File;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;

/** Usage: Loaders ROUNDS CLASS_PATH... Runs shop.Till from each class path, in a loader of its own. */
public class Loaders {
    public static void main(String[] arguments) throws Exception {
        for (String classPath : List.of(arguments).subList(1, arguments.length)) {
            List<URL> urls = new ArrayList<>();
            for (String entry : classPath.split(":")) {
                urls.add(new File(entry).toURI().toURL());
            }
            ClassLoader loader = new URLClassLoader(urls.toArray(URL[]::new));
            Method run = loader.loadClass("shop.Till").getMethod("run");
            for (int round = Integer.parseInt(arguments[0]); round > 0; round--) {
                run.invoke(null);
            }
        }
    }
}
