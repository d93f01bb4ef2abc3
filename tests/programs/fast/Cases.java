import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;

/** Prints traces of many kinds, each made often enough to be served. Standard error names those that were. */
@SuppressWarnings("serial")
public final class Cases {
    private static final int TIMES = 40;

    static class Overriding extends RuntimeException {
        @Override
        public Throwable fillInStackTrace() {
            return super.fillInStackTrace();
        }
    }

    static final class Nesting extends Overriding {
        Nesting() {
            initCause(new IllegalStateException("made in a constructor"));
        }
    }

    static final class Frozen extends RuntimeException {
        Frozen() {
            super(null, null, true, false);
        }
    }

    public static final class Loaded implements Supplier<Throwable> {
        public Loaded() {}

        @Override
        public Throwable get() {
            return new IllegalStateException();
        }
    }

    static final class Changing {
        static Throwable during(boolean changes) throws Exception {
            if (changes) {
                Twins.instrumentation.retransformClasses(Changing.class);
            }
            return new IllegalStateException();
        }
    }

    private static final class Loader extends ClassLoader {
        Loader(String name) {
            super(name, null);
        }

        Supplier<?> copy() throws Exception {
            try (var in = ClassLoader.getSystemResourceAsStream("Cases$Loaded.class")) {
                byte[] bytes = in.readAllBytes();
                return (Supplier<?>) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
            }
        }
    }

    private Cases() {}

    private static void show(String name, Callable<?> make) throws Exception {
        Throwable made = null;
        for (int time = 0; time < TIMES; time++) {
            try {
                made = (Throwable) make.call();
            } catch (RuntimeException e) {
                made = e;
            }
        }
        if (Twins.isServed(made)) {
            System.err.println(name);
        }
        System.out.println(name);
        made.printStackTrace(System.out);
    }

    public static Throwable plain() {
        return new Exception();
    }

    private static Throwable down(int depth) {
        return depth == 0 ? plain() : down(depth - 1);
    }

    private static Object copy(Object original) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(original);
        }
        return new ObjectInputStream(new ByteArrayInputStream(bytes.toByteArray())).readObject();
    }

    private static Object throughAHandle() throws Exception {
        try {
            return MethodHandles.lookup().findStatic(Cases.class, "plain", MethodType.methodType(Throwable.class)).invoke();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static Throwable withTrace(StackTraceElement[] trace) {
        Throwable holder = new Throwable();
        holder.setStackTrace(trace);
        return holder;
    }

    private static Object onAVirtualThread(Callable<?> work) throws Exception {
        FutureTask<?> task = new FutureTask<>(work);
        Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task);
        return task.get();
    }

    private static WeakReference<?> inALoader(String name) throws Exception {
        Loader loader = new Loader(name);
        show("loader " + name, loader.copy()::get);
        return new WeakReference<>(loader);
    }

    public static void main(String[] arguments) throws Exception {
        // The walker checks itself first.
        for (int time = 0; time < Integer.parseInt(arguments[0]) && !Twins.isServed(new Throwable()); time++) {
            Thread.sleep(10);
        }
        show("plain", Cases::plain);
        show("bare", Throwable::new);
        show("thread", () -> withTrace(Thread.currentThread().getStackTrace()));
        show("in the JDK", () -> List.of(1).stream().map(n -> Integer.parseInt("x")).toList());
        show("in a native method", () -> java.lang.reflect.Array.get(new int[0], 1));
        show("by the JVM", () -> 1 / (arguments.length - 1));
        show("null pointer", () -> System.getProperty("absent").trim());
        show("reflection", () -> Cases.class.getMethod("plain").invoke(null));
        show("handle", Cases::throughAHandle);
        show("overriding", Overriding::new);
        show("nesting", Nesting::new);
        show("frozen", () -> new Frozen().fillInStackTrace());
        Throwable earlier = down(3);
        show("filled again", () -> down(2).fillInStackTrace());
        show("the JVM's, filled again", earlier::fillInStackTrace);
        show("changed copy", () -> {
            Throwable it = plain();
            java.util.Arrays.fill(it.getStackTrace(), null);
            return it;
        });
        show("serialised", () -> copy(new Nesting()));
        show("deep", () -> down(1500));
        WeakReference<?> first = inALoader("first");
        inALoader("second");
        System.gc();
        System.out.println("unloaded: " + (first.get() == null));
        show("before a change", () -> Changing.during(false));
        int[] calls = {0};
        show("during a change", () -> Changing.during(++calls[0] == TIMES));
        show("after a change", () -> Changing.during(false));
        if (Runtime.version().feature() >= 21) {
            show("virtual", () -> onAVirtualThread(() -> down(5)));
            show("virtual, after a yield", () -> onAVirtualThread(() -> {
                Thread.sleep(1);
                return down(5);
            }));
        }
    }
}
