import stackglot.Scope;
import stackglot.Stacks;

/** Marks places and makes an exception, among context frames. The tests name its lines. */
@SuppressWarnings("try")
public final class Marks {
    private Marks() {}

    public static void main(String[] arguments) {
        Stacks.mark("shop.open");
        Stacks.mark("shop.noise");
        Stacks.mark("other");
        try (Scope route = Stacks.push("http", "GET /orders")) {
            query();
            String context = Stacks.exportContext();
            Check.onNewThread(() -> resume(context));
        }
        Stacks.mark("shop.closed");
    }

    private static void query() {
        try (Scope sql = Stacks.push("sql", "SELECT orders", "orders.sql", 3)) {
            fail();
        }
    }

    private static void fail() {
        Stacks.mark("shop.query");
        new ArithmeticException("in the query");
    }

    private static void resume(String context) {
        try (Scope adopted = Stacks.adoptContext(context)) {
            Stacks.mark("shop.resumed");
            new ArithmeticException("resumed");
        }
    }
}
