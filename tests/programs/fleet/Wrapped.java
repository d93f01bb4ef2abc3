/**
 * Two bugs that one place wraps. Given an argument: a failure whose cause is printed first, as Tomcat does, and a cause
 * that is printed before it is wrapped.
 */
public final class Wrapped {
    private Wrapped() {}

    private static void tax() {
        Integer.parseInt("tax");
    }

    private static void ship() {
        Integer.parseInt("ship");
    }

    private static void guard(Runnable step) {
        try {
            step.run();
        } catch (NumberFormatException e) {
            throw new IllegalStateException("step failed", e);
        }
    }

    private static void logAndWrap() {
        try {
            tax();
        } catch (NumberFormatException e) {
            e.printStackTrace();
            throw new UnsupportedOperationException("later", e);
        }
    }

    private static void printCauseFirst() {
        try {
            guard(Wrapped::ship);
        } catch (IllegalStateException e) {
            e.getCause().printStackTrace();
            e.printStackTrace();
        }
        try {
            logAndWrap();
        } catch (UnsupportedOperationException e) {
            e.printStackTrace();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        if (arguments.length > 0) {
            io.opentelemetry.context.Context.current();
            // Until the plugin is awake.
            Thread.sleep(1000);
            printCauseFirst();
            return;
        }
        for (Runnable step : new Runnable[] {Wrapped::tax, Wrapped::ship}) {
            try {
                guard(step);
            } catch (IllegalStateException e) {
                e.printStackTrace(System.out);
            }
        }
    }
}
