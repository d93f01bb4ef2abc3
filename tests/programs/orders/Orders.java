package orders;

import org.slf4j.MDC;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A service in which one request in a hundred is slow, and one in ten fails. */
@SpringBootApplication
@RestController
@SuppressWarnings("try")
public class Orders {
    private static volatile double total;

    Orders() {}

    public static void main(String[] arguments) throws Exception {
        try (var application = SpringApplication.run(Orders.class, arguments)) {
            System.out.println("listening at " + application.getEnvironment().getProperty("local.server.port"));
            System.in.read();
        }
    }

    @GetMapping("/orders/{order}")
    String order(@PathVariable("order") int order) throws InterruptedException {
        try (var label = MDC.putCloseable("order", Integer.toString(order))) {
            price();
            load();
            checkForFraud(order);
            if (order % 10 == 3) {
                throw new IllegalStateException("order " + order);
            }
            return "ok";
        }
    }

    private static void price() {
        for (long start = System.nanoTime(); System.nanoTime() - start < 5_000_000; ) {
            total += Math.sqrt(total + 1);
        }
    }

    private static void load() throws InterruptedException {
        Thread.sleep(15);
    }

    private static void checkForFraud(int order) throws InterruptedException {
        Thread.sleep(order % 100 == 57 ? 800 : 0);
    }
}
