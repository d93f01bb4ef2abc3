import stackglot.Scope;
import stackglot.Stacks;

/** Sleeps in one function below one context, and at once in another below another. */
@SuppressWarnings("try")
public final class Waits {
    private Waits() {}

    private static void first() throws InterruptedException {
        Thread.sleep(150);
    }

    private static void second() throws InterruptedException {
        Thread.sleep(150);
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < 4; round++) {
            try (Scope one = Stacks.push("job", "one")) {
                first();
            }
            try (Scope two = Stacks.push("job", "two")) {
                second();
            }
        }
    }
}
