import java.io.IOException;
import java.io.InputStream;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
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

    sealed interface Shape permits Box {}

    @Note("class")
    record Box<@Typed T>(@Note("component") List<@Typed T> items, long size) implements Shape {}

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

    static @Typed String pick(int plain, @Note int key) throws ReflectiveOperationException {
        VarHandle handle = MethodHandles.lookup().findStaticVarHandle(Oddities.class, "shared", int.class);
        handle.setVolatile(plain);
        plain += 1000;
        return switch (key) {
            case 1, 100, 10_000, 1_000_000, -5, -500 -> "sparse " + plain;
            default -> "other " + shared + 0.1;
        };
    }

    static void run() throws Exception {
        Supplier<Object> local = new Supplier<>() {
            @Override
            public Object get() {
                return new Box<>(List.of(), 1).toString();
            }
        };
        local.get();
        pick(1, 100);
        Overpassed.class.getDeclaredMethods();
        try {
            throw new AssertionError(Broken.VALUE);
        } catch (ExceptionInInitializerError expected) {
            for (Class<?> type : Oddities.class.getNestMembers()) {
                compare(type);
            }
        }
        compare(Object.class);
    }

    static void compare(Class<?> type) throws IOException {
        try (InputStream file = type.getResourceAsStream("/" + type.getName().replace('.', '/') + ".class")) {
            Rebuilt.compare(type, file.readAllBytes());
        }
    }
}
