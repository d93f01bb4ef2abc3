import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;

/** Prints the own traces of some exceptions, and how each compares with the JVM's at the same place. */
@SuppressWarnings("serial")
public final class Traced {
    static class Cheap extends RuntimeException {
        Cheap(Throwable cause) {
            super("cheap", cause);
        }
    }

    static final class Overriding extends Cheap {
        Overriding() {
            super(null);
        }

        @Override
        public Throwable fillInStackTrace() {
            return super.fillInStackTrace();
        }
    }

    static final class Frozen extends RuntimeException {
        Frozen() {
            super(null, null, true, false);
        }
    }

    private Traced() {}

    /** The second is made on the same line, and no policy changes a bare Throwable. */
    private static void compare(String name, Throwable made, Throwable jvms) {
        List<StackTraceElement> ours = List.of(made.getStackTrace());
        List<StackTraceElement> top = List.of(jvms.getStackTrace()).subList(0, ours.size());
        boolean same = ours.equals(top) && ours.toString().equals(top.toString());
        boolean whole = ours.size() == jvms.getStackTrace().length;
        System.out.println(name + ": " + (!same ? "other" : whole ? "whole" : ours.size()));
    }

    public static void direct() {
        compare("direct", new Cheap(null), new Throwable());
    }

    private static void down(int depth, Runnable work) {
        if (depth == 0) {
            work.run();
        } else {
            down(depth - 1, work);
        }
    }

    private static Object copy(Object original) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(original);
        }
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    private static void cases() throws Exception {
        direct();
        List.of(1).forEach(n -> compare("in the JDK", new Cheap(null), new Throwable()));
        Method method = Traced.class.getMethod("direct");
        method.invoke(null);
        compare("overriding", new Overriding(), new Throwable());
        compare("frozen", new Frozen().fillInStackTrace(), new Throwable());
        Cheap earlier = new Cheap(null);
        earlier.setStackTrace(new StackTraceElement[] {new StackTraceElement("Old", "old", null, 1)});
        compare("filled again", earlier.fillInStackTrace(), new Throwable());

        Cheap outer = new Cheap(new Cheap(null));
        outer.addSuppressed(earlier);
        Throwable copy = (Throwable) copy(outer);
        Supplier<Boolean> isEqual = () -> Arrays.equals(copy.getStackTrace(), outer.getStackTrace());
        System.out.println("serialised: " + isEqual.get() + " " + copy.getCause() + " " + copy.getSuppressed().length);
        System.out.println("own stack: " + (Thread.currentThread().getStackTrace().length > 20));
        try {
            String nothing = System.getProperty("absent");
            nothing.length();
        } catch (NullPointerException e) {
            System.out.println("null pointer: " + (e.getStackTrace().length > 20) + " " + e.getMessage());
        }
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 2; round++) {
            down(20, () -> {
                try {
                    cases();
                } catch (Exception e) {
                    throw new AssertionError(e);
                }
            });
        }
    }
}
