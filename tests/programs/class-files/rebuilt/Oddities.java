import java.io.DataInputStream;
import java.io.IOException;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;

/** Classes with the attributes that libraries seldom have, and in states that they are seldom in. */
final class Oddities {
    @Retention(RetentionPolicy.RUNTIME)
    @interface Note {
        String[] value() default {"\0", "\uD83D\uDE00"};
    }

    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.TYPE_PARAMETER})
    @interface Typed {}

    @Note("class")
    static final class Box<@Typed T> {
        @Note("field")
        List<@Typed T> items = Collections.emptyList();
    }

    interface Left {
        default void clash() {}
    }

    interface Right extends Left {
        @Override
        void clash();
    }

    /** The JVM adds a method to it. */
    abstract static class Overpassed implements Right {}

    static final class Broken {
        static final long WIDE = 1L << 40;
        static final int VALUE = Integer.parseInt("no number");
    }

    private static volatile int shared;

    private Oddities() {}

    static @Typed String pick(int plain, @Note int key) throws Throwable {
        MethodHandle handle = MethodHandles.lookup().findStaticSetter(Oddities.class, "shared", int.class);
        handle.invokeExact(plain);
        plain += 1000;
        switch (key) {
            case 1:
            case 100:
            case 10_000:
            case 1_000_000:
            case -5:
            case -500:
                return "sparse " + plain;
            default:
                return "other " + shared + 0.1;
        }
    }

    static void run() throws Throwable {
        Supplier<Object> local = new Supplier<Object>() {
            @Override
            public Object get() {
                return new Box<>().items;
            }
        };
        local.get();
        pick(1, 100);
        Overpassed.class.getDeclaredMethods();
        try {
            throw new AssertionError(Broken.VALUE);
        } catch (ExceptionInInitializerError expected) {
            for (Class<?> type : Oddities.class.getDeclaredClasses()) {
                compare(type);
            }
        }
        compare(local.getClass());
        compare(Oddities.class);
        compare(Object.class);
    }

    static void compare(Class<?> type) throws IOException {
        String name = "/" + type.getName().replace('.', '/') + ".class";
        try (DataInputStream file = new DataInputStream(type.getResourceAsStream(name))) {
            byte[] original = new byte[file.available()];
            file.readFully(original);
            Rebuilt.compare(type, original);
        }
    }
}
