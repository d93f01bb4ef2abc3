import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;

/** Runs the class named first on each of the class paths that follow, in a loader of its own. */
public final class Loaders {
  private Loaders() {}

  public static void main(String[] arguments) throws Exception {
    for (int i = 1; i < arguments.length; i++) {
      String[] entries = arguments[i].split(File.pathSeparator);
      URL[] urls = new URL[entries.length];
      for (int j = 0; j < urls.length; j++) {
        urls[j] = new File(entries[j]).toURI().toURL();
      }
      try (URLClassLoader loader = new URLClassLoader(urls, ClassLoader.getPlatformClassLoader())) {
        loader.loadClass(arguments[0]).getMethod("main").invoke(null);
      }
    }
  }
}
