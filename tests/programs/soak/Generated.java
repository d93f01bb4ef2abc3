import java.util.function.IntUnaryOperator;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/**
 * Makes classes of any size, each in a class loader of its own.
 *
 * <pre>
 * public int applyAsInt(int depth) { return even(depth); }
 * int even(int depth) { return depth == 0 ? bottom.applyAsInt(0) : odd(depth - 1) + 1; }
 * int odd(int depth) { the same, with even }
 * </pre>
 */
final class Generated extends ClassLoader implements Opcodes {
    static final String NAME = "Recursion";
    private static final String OPERATOR = "java/util/function/IntUnaryOperator";

    private Generated() {
        super(Generated.class.getClassLoader());
    }

    /** An instance of a new class, which calls {@code bottom} at the depth that it is given. */
    static IntUnaryOperator load(byte[] file, IntUnaryOperator bottom) throws ReflectiveOperationException {
        Class<?> defined = new Generated().defineClass(NAME, file, 0, file.length);
        defined.getField("bottom").set(null, bottom);
        return (IntUnaryOperator) defined.getConstructor().newInstance();
    }

    /** {@code even} and {@code odd} each have {@code padding} bytes of code that never runs. The map may be null. */
    static byte[] file(int padding, String sourceMap) {
        ClassWriter file = new ClassWriter(ClassWriter.COMPUTE_FRAMES);
        file.visit(V11, ACC_PUBLIC, NAME, null, "java/lang/Object", new String[] {OPERATOR});
        file.visitSource("Recursion.generated", sourceMap);
        file.visitField(ACC_PUBLIC | ACC_STATIC, "bottom", "L" + OPERATOR + ";", null, null);

        MethodVisitor code = file.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        code.visitVarInsn(ALOAD, 0);
        code.visitMethodInsn(INVOKESPECIAL, "java/lang/Object", "<init>", "()V", false);
        code.visitInsn(RETURN);
        code.visitMaxs(0, 0);

        code = file.visitMethod(ACC_PUBLIC, "applyAsInt", "(I)I", null, null);
        code.visitVarInsn(ILOAD, 1);
        code.visitMethodInsn(INVOKESTATIC, NAME, "even", "(I)I", false);
        code.visitInsn(IRETURN);
        code.visitMaxs(0, 0);

        recursion(file, "even", "odd", padding);
        recursion(file, "odd", "even", padding);
        return file.toByteArray();
    }

    private static void recursion(ClassWriter file, String name, String callee, int padding) {
        MethodVisitor code = file.visitMethod(ACC_STATIC, name, "(I)I", null, null);
        Label start = new Label();
        Label padded = new Label();
        Label deeper = new Label();
        Label end = new Label();
        code.visitLabel(start);
        code.visitLineNumber(1, start);
        code.visitVarInsn(ILOAD, 0);
        code.visitJumpInsn(IFGE, padded);
        for (int bytes = 0; bytes < padding; bytes += 3) {
            code.visitIincInsn(0, 1);
        }
        code.visitLabel(padded);
        code.visitLineNumber(2, padded);
        code.visitVarInsn(ILOAD, 0);
        code.visitJumpInsn(IFNE, deeper);
        code.visitFieldInsn(GETSTATIC, NAME, "bottom", "L" + OPERATOR + ";");
        code.visitInsn(ICONST_0);
        code.visitMethodInsn(INVOKEINTERFACE, OPERATOR, "applyAsInt", "(I)I", true);
        code.visitInsn(IRETURN);
        code.visitLabel(deeper);
        code.visitLineNumber(3, deeper);
        code.visitVarInsn(ILOAD, 0);
        code.visitInsn(ICONST_1);
        code.visitInsn(ISUB);
        code.visitMethodInsn(INVOKESTATIC, NAME, callee, "(I)I", false);
        code.visitInsn(ICONST_1);
        code.visitInsn(IADD);
        code.visitInsn(IRETURN);
        code.visitLabel(end);
        code.visitLocalVariable("depth", "I", null, start, end, 0);
        code.visitMaxs(0, 0);
        // More code, so that the class has pages of Metaspace to itself.
        for (int copy = 0; copy < 3; copy++) {
            code = file.visitMethod(ACC_STATIC, name + copy, "()V", null, null);
            for (int bytes = 0; bytes < padding; bytes++) {
                code.visitInsn(NOP);
            }
            code.visitInsn(RETURN);
            code.visitMaxs(0, 0);
        }
    }
}
