import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * A Java agent, on the boot class path. At the start of the methods of a package, it now and then makes two
 * exceptions on one line and compares their traces. A null pointer's is always the JVM's own.
 */
public final class Twins implements ClassFileTransformer {
    public static final AtomicInteger COMPARED = new AtomicInteger();
    public static final AtomicInteger SERVED = new AtomicInteger();
    public static final AtomicInteger DIFFERENT = new AtomicInteger();
    public static volatile Instrumentation instrumentation;

    /** {@code Opcodes.ASM9}, which the older ASM on the linter's class path lacks. */
    private static final int API = 9 << 16;
    private static final int EVERY = 37;
    private static final Field DEPTH = field(Throwable.class, "depth");
    private static final Field FORMAT = field(StackTraceElement.class, "format");
    private static int calls;

    private final String prefix;

    private Twins(String prefix) {
        this.prefix = prefix;
    }

    public static void premain(String prefix, Instrumentation given) {
        instrumentation = given;
        if (prefix != null) {
            given.addTransformer(new Twins(prefix));
        }
    }

    private static Field field(Class<?> owner, String name) {
        try {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field;
        } catch (NoSuchFieldException e) {
            throw new AssertionError(e);
        }
    }

    /** Whether its trace is the agent's. */
    public static boolean isServed(Throwable it) throws IllegalAccessException {
        return DEPTH.getInt(it) < 0;
    }

    public static void enter() throws IllegalAccessException {
        if (++calls % EVERY == 0) {
            compare(new RuntimeException(), new NullPointerException());
        }
    }

    private static void compare(Throwable made, Throwable twin) throws IllegalAccessException {
        COMPARED.incrementAndGet();
        if (isServed(made) && !isServed(twin)) {
            SERVED.incrementAndGet();
            StackTraceElement[] ours = made.getStackTrace();
            StackTraceElement[] jvms = twin.getStackTrace();
            boolean isSame = Arrays.equals(ours, jvms);
            for (int index = 0; isSame && index < ours.length; index++) {
                isSame = FORMAT.getByte(ours[index]) == FORMAT.getByte(jvms[index]);
            }
            if (!isSame && DIFFERENT.incrementAndGet() == 1) {
                made.printStackTrace();
                twin.printStackTrace();
            }
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || !name.startsWith(prefix)) {
            return null;
        }
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, 0);
        reader.accept(new ClassVisitor(API, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String own, String type, String signature, String[] thrown) {
                return new MethodVisitor(API, super.visitMethod(access, own, type, signature, thrown)) {
                    @Override
                    public void visitCode() {
                        super.visitCode();
                        visitMethodInsn(Opcodes.INVOKESTATIC, "Twins", "enter", "()V", false);
                    }
                };
            }
        }, 0);
        return writer.toByteArray();
    }
}
