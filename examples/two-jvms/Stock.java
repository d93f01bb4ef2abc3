import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.NoSuchElementException;
import java.util.concurrent.CountDownLatch;
import stackglot.Scope;
import stackglot.Stacks;

/** Serves one request on the loopback interface, with the client's stack below its own. */
@SuppressWarnings("try")
public final class Stock {
    private Stock() {}

    public static void main(String[] arguments) throws IOException, InterruptedException {
        CountDownLatch served = new CountDownLatch(1);
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.createContext("/", exchange -> {
            try (exchange) {
                exchange.sendResponseHeaders(handle(exchange), -1);
            }
            served.countDown();
        });
        server.start();
        System.out.println("port " + server.getAddress().getPort());
        served.await();
        server.stop(0);
    }

    private static int handle(HttpExchange exchange) {
        try (Scope client = adopt(exchange.getRequestHeaders().getFirst("Stackglot-Context"));
                Scope route = Stacks.push("http", "GET /{item}")) {
            reserve(exchange.getRequestURI().getPath().substring(1));
            return 204;
        } catch (NoSuchElementException soldOut) {
            return 404;
        }
    }

    /** A missing or bad header costs only its frames: {@code try} takes null. */
    private static Scope adopt(String header) {
        try {
            return header == null ? null : Stacks.adoptContext(header);
        } catch (IllegalArgumentException bad) {
            System.err.println(bad.getMessage());
            return null;
        }
    }

    private static void reserve(String item) {
        if (!item.equals("tea")) {
            throw new NoSuchElementException(item + " is sold out");
        }
    }
}
