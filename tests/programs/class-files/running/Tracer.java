import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.InsnList;
import org.objectweb.asm.tree.InsnNode;
import org.objectweb.asm.tree.IntInsnNode;
import org.objectweb.asm.tree.LabelNode;
import org.objectweb.asm.tree.LocalVariableNode;
import org.objectweb.asm.tree.VarInsnNode;

/** A Java agent that gives {@code Till.sell} more code and the variable {@code span}, and says each time. */
public final class Tracer implements ClassFileTransformer {
    static Instrumentation instrumentation;
    private int span;

    public static void premain(String option, Instrumentation given) {
        instrumentation = given;
        if ("trace".equals(option)) {
            given.addTransformer(new Tracer(), true);
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] file) {
        if (!"Till".equals(name)) {
            return null;
        }
        System.out.println("transformed");
        span++;
        ClassNode node = new ClassNode();
        new ClassReader(file).accept(node, 0);
        var sell = node.methods.stream().filter(method -> method.name.equals("sell")).findAny().orElseThrow();
        InsnList entry = new InsnList();
        for (int padding = 0; padding < span; padding++) {
            entry.add(new InsnNode(Opcodes.NOP));
        }
        LabelNode start = new LabelNode();
        entry.add(new IntInsnNode(Opcodes.BIPUSH, span));
        entry.add(new VarInsnNode(Opcodes.ISTORE, sell.maxLocals));
        entry.add(start);
        LabelNode end = (LabelNode) sell.instructions.getLast();
        sell.localVariables.add(new LocalVariableNode("span", "I", null, start, end, sell.maxLocals++));
        sell.instructions.insert(entry);
        ClassWriter writer = new ClassWriter(0);
        node.accept(writer);
        return writer.toByteArray();
    }
}
