import java.io.File;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;

/** Runs the class named first from the files that follow, five times, and has it unloaded each time. */
public final class Unloader {
  private Unloader() {}

  public static void main(String[] arguments) throws Exception {
    for (int round = 0; round < 5; round++) {
      WeakReference<?> loader = run(arguments[0], arguments[1].split(File.pathSeparator));
      while (!loader.refersTo(null)) {
        System.gc();
      }
    }
  }

  private static WeakReference<?> run(String main, String[] entries) throws Exception {
    URL[] urls = new URL[entries.length];
    for (int i = 0; i < urls.length; i++) {
      urls[i] = new File(entries[i]).toURI().toURL();
    }
    try (URLClassLoader loader = new URLClassLoader(urls, ClassLoader.getPlatformClassLoader())) {
      loader.loadClass(main).getMethod("main").invoke(null);
      return new WeakReference<>(loader);
    }
  }
}
