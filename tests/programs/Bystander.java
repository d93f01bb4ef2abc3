import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/** Prints all that an application can see of many kinds of exception, and then dies of one. */
public final class Bystander {
    /** Counts the calls that an agent must not make. */
    static final class Watchful extends Exception {
        private static final long serialVersionUID = 1;
        static int calls;

        @Override
        public String getMessage() {
            return "asked " + ++calls + " times";
        }

        @Override
        public synchronized Throwable getCause() {
            calls++;
            return null;
        }

        @Override
        public int hashCode() {
            return ++calls;
        }

        @Override
        public boolean equals(Object other) {
            calls++;
            return this == other;
        }
    }

    static final class Traceless extends RuntimeException {
        private static final long serialVersionUID = 1;

        Traceless() {
            super("traceless", null, false, false);
        }
    }

    static final class Unready {
        static final int VALUE = Integer.parseInt("not a number");
    }

    public static void main(String[] arguments) throws Exception {
        String absent = arguments.length > 0 ? "" : null;
        show(() -> absent.length());
        show(() -> arguments[3]);
        show(() -> 1 / arguments.length);
        show(() -> (Integer) (Object) "text");
        show(() -> Unready.VALUE);
        show(() -> Class.forName("no.such.Class"));
        show(() -> Bystander.class.getDeclaredMethod("fail").invoke(null));
        show(() -> new long[Integer.MAX_VALUE]);
        show(() -> {
            try (java.io.Closeable resource = Bystander::fail) {
                throw new IllegalStateException(resource == null ? "" : "lone \ud800 half", new Traceless());
            }
        });
        show(() -> {
            throw new Watchful();
        });
        show(() -> {
            throw copyOf(new IOException("serialised", new ArithmeticException()));
        });
        System.out.println(CompletableFuture.supplyAsync(() -> 1 / arguments.length).handle((value, error) -> error).get());

        Thread.currentThread().interrupt();
        System.out.println(new IOException("x".repeat(1 << 20)).getMessage().length());
        System.out.println("still interrupted: " + Thread.interrupted());

        try {
            overflow();
        } catch (StackOverflowError error) {
            System.out.println(error);
        }
        System.out.println(ObjectStreamClass.lookup(Throwable.class));
        System.out.println(Arrays.stream(Throwable.class.getDeclaredMethods()).map(Object::toString).sorted().toList());
        System.out.println(Arrays.stream(Throwable.class.getDeclaredFields()).map(Object::toString).sorted().toList());
        throw new IOException("the end");
    }

    private static void show(Callable<?> action) {
        try {
            System.out.println("no exception: " + action.call());
        } catch (OutOfMemoryError thrown) {
            // Its trace holds hidden frames, whose names differ from run to run.
            System.out.println(thrown + " at " + thrown.getStackTrace()[0]);
        } catch (Throwable thrown) {
            thrown.printStackTrace(System.out);
        }
    }

    static void fail() throws IOException {
        throw new IOException("failed");
    }

    /** Makes exceptions in the deepest frames, where almost no stack is left. */
    private static void overflow() {
        try {
            overflow();
        } catch (StackOverflowError error) {
            if (deepExceptions < 20) {
                new IllegalArgumentException("deep").getMessage();
                deepExceptions++;
            }
            throw error;
        }
    }

    private static int deepExceptions;

    private static Exception copyOf(Exception original) throws IOException, ClassNotFoundException {
        var bytes = new ByteArrayOutputStream();
        try (var output = new ObjectOutputStream(bytes)) {
            output.writeObject(original);
        }
        return (Exception) new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }
}
