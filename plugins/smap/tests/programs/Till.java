package till;

import java.io.File;
import java.io.InputStream;
import java.lang.reflect.Field;
import java.net.Proxy;
import java.net.URI;
import java.util.List;
import org.apache.catalina.Context;
import org.apache.catalina.Wrapper;
import org.apache.catalina.startup.Tomcat;
import org.apache.jasper.compiler.JspRuntimeContext;
import org.apache.jasper.compiler.SmapInput;
import org.apache.jasper.compiler.SmapStratum;
import org.apache.tomcat.util.scan.StandardJarScanner;

/** Serves the folder that it is given on the loopback address, and asks it for one page. */
public final class Till {
  /** Has the maps that Jasper uses for its error pages, which it keeps apart from class files. */
  private static volatile JspRuntimeContext jasper;

  private Till() {}

  /** Makes an exception, and prints its Java stack as Jasper maps it. */
  public static int probe(String name) {
    IllegalStateException probe = new IllegalStateException(name);
    StringBuilder report = new StringBuilder("JASPER\t" + name);
    StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE)
        .forEach(frame -> report.append('\t').append(describe(frame)));
    System.out.println(report);
    return probe.getMessage().length();
  }

  private static String describe(StackWalker.StackFrame frame) {
    String function = frame.getClassName() + "." + frame.getMethodName();
    SmapStratum map = jasper.getSmaps().get(frame.getClassName().replace('$', '.'));
    SmapInput place = map == null ? null : place(map, frame.getLineNumber());
    if (place != null) {
      String file = place.fileName().replaceFirst("^/", "");
      return "jsp " + function + " " + file + ":" + place.lineNumber();
    }
    return "java " + function + " " + frame.getFileName() + ":" + frame.getLineNumber();
  }

  /** Jasper's search gives up at a range that is out of order, so it gets one range at a time. */
  private static SmapInput place(SmapStratum map, int line) {
    int file = 0;
    for (Object range : (List<?>) field(map, "lineData")) {
      if ((boolean) field(range, "lineFileIDSet")) {
        file = (int) field(range, "lineFileID");
      }
      String path = (String) ((List<?>) field(map, "filePathList")).get(file);
      SmapStratum single = new SmapStratum();
      single.addFile(path);
      int first = (int) field(range, "inputStartLine");
      int count = (int) field(range, "inputLineCount");
      int output = (int) field(range, "outputStartLine");
      single.addLineData(first, path, count, output, (int) field(range, "outputLineIncrement"));
      SmapInput place = single.getInputLineNumber(line);
      // It also answers for the line just past a range.
      if (place.lineNumber() >= first && place.lineNumber() < first + count) {
        return place;
      }
    }
    return null;
  }

  private static Object field(Object object, String name) {
    try {
      Field field = object.getClass().getDeclaredField(name);
      field.setAccessible(true);
      return field.get(object);
    } catch (ReflectiveOperationException e) {
      throw new AssertionError(e);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Tomcat tomcat = new Tomcat();
    tomcat.setSilent(true);
    tomcat.setBaseDir(new File("tomcat").getAbsolutePath());
    tomcat.setPort(0);
    tomcat.getConnector().setProperty("address", "127.0.0.1");
    Context shop = tomcat.addWebapp("", arguments[0]);
    ((StandardJarScanner) shop.getJarScanner()).setScanClassPath(false);
    tomcat.start();
    try {
      jasper = (JspRuntimeContext) field(((Wrapper) shop.findChild("jsp")).getServlet(), "rctxt");
      int port = tomcat.getConnector().getLocalPort();
      URI page = URI.create("http://127.0.0.1:" + port + "/cart.jsp");
      try (InputStream body = page.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
        body.transferTo(System.out);
      }
    } finally {
      tomcat.stop();
      tomcat.destroy();
    }
  }
}
