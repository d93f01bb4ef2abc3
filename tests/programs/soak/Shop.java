import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.Proxy;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Random;
import org.apache.catalina.Context;
import org.apache.catalina.LifecycleException;
import org.apache.catalina.startup.Tomcat;
import org.apache.tomcat.util.scan.StandardJarScanner;

/** Tomcat on the loopback address, with a servlet and a JSP, and clients that check each answer. */
final class Shop implements Workload {
    private final int port;

    Shop() throws LifecycleException {
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setBaseDir(new File("tomcat").getAbsolutePath());
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context shop = tomcat.addWebapp("", Soak.SOURCES.resolve("shop").toString());
        ((StandardJarScanner) shop.getJarScanner()).setScanClassPath(false);
        Tomcat.addServlet(shop, "till", new Till()).addMapping("/till");
        tomcat.start();
        port = tomcat.getConnector().getLocalPort();
    }

    @Override
    public void round(Random random) {
        random.ints(20, 0, 1000).parallel().forEach(price -> {
            boolean isBad = price % 5 == 0;
            Workload.expect(isBad ? "no price" : "" + 2 * price, get(isBad ? "free" : "" + price));
        });
    }

    private String get(String price) {
        URI page = URI.create("http://127.0.0.1:" + port + "/till?price=" + price);
        try (InputStream body = page.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return new String(body.readAllBytes(), StandardCharsets.UTF_8).strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static final class Till extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response)
                throws IOException, ServletException {
            Witness.compare(0);
            request.getRequestDispatcher("/WEB-INF/total.jsp").forward(request, response);
        }
    }
}
