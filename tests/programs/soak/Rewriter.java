import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import stackglot.Local;
import stackglot.Stacks;

/**
 * A Java agent, loaded after Stackglot, that keeps moving the code of one class. Like a mocking library, it
 * starts from a copy of its own, whatever it is given. Nobody else may retransform that class, and its
 * traces and locals must be those of the code that is running.
 */
public final class Rewriter implements Workload, ClassFileTransformer {
    private static final String TARGET = "Rewriter$Target";
    private static final AtomicInteger TRANSFORMS = new AtomicInteger();
    private static Instrumentation instrumentation;
    private static volatile byte[] original;
    private static volatile int shift = 1;

    private int rounds;
    private int line;

    Rewriter() {}

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new Rewriter(), true);
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (!TARGET.equals(name)) {
            return null;
        }
        if (TRANSFORMS.getAndIncrement() == 0) {
            original = bytes;
        }
        ClassWriter writer = new ClassWriter(0);
        new ClassReader(original).accept(new ClassVisitor(Opcodes.ASM7, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String method, String type, String generic, String[] thrown) {
                return new MethodVisitor(api, super.visitMethod(access, method, type, generic, thrown)) {
                    @Override
                    public void visitCode() {
                        for (int count = 0; count < shift; count++) {
                            visitInsn(Opcodes.NOP);
                        }
                    }
                };
            }
        }, 0);
        return writer.toByteArray();
    }

    @Override
    public void round(Random random) throws Exception {
        if (rounds == 0) {
            line = Target.fail(1).getStackTrace()[0].getLineNumber();
        }
        int amount = 1 + random.nextInt(1000);
        for (int count = 0; count < 10; count++) {
            Throwable thrown = Target.fail(amount);
            // Some policies keep no locals, and some show no Java frames.
            Stacks.localsOf(thrown).flatMap(stack -> stack.frames().stream().findFirst())
                    .ifPresent(frame -> checkLocals(frame.locals(), amount));
            Thread.sleep(25);
            Workload.expect(line, thrown.getStackTrace()[0].getLineNumber());
        }
        Workload.expect("transforms: " + ++rounds, "transforms: " + TRANSFORMS.get());
        shift = 1 + random.nextInt(40);
        instrumentation.retransformClasses(Target.class);
    }

    private static void checkLocals(Map<String, Local> locals, int amount) {
        Workload.expect(Set.of("amount", "twice"), locals.keySet());
        Workload.expect(String.valueOf(amount), locals.get("amount").value());
        Workload.expect(String.valueOf(2 * amount), locals.get("twice").value());
    }

    private static final class Target {
        static Throwable fail(int amount) {
            int twice = 2 * amount;
            Throwable thrown = new UnsupportedOperationException();
            return twice > amount ? thrown : null;
        }
    }
}
