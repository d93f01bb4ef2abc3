import java.io.File;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldNode;
import org.objectweb.asm.tree.LineNumberNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.util.TraceClassVisitor;

/**
 * Compares the agent's class files with the originals, as ASM reads them, and has the JVM verify them.
 * Each argument is a package of {@code java.base} or of a jar on the class path, written with slashes.
 * It is written in Java 8.
 */
public final class Rebuilt {
    private static final Map<String, byte[]> FILES = new TreeMap<>();

    private Rebuilt() {}

    static native byte[] fileOf(Class<?> type);

    public static void main(String[] packages) throws Throwable {
        if (fileOf(int.class) != null || fileOf(String[].class) != null) {
            throw new AssertionError("a file for what has none");
        }
        Oddities.run();
        List<Path> roots = new ArrayList<>();
        Path runtime = Paths.get(System.getProperty("java.home"), "lib", "rt.jar");
        roots.add(Files.exists(runtime)
                ? root(runtime)
                : FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base"));
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
            roots.add(root(Paths.get(entry)));
        }
        for (String name : packages) {
            int count = 0;
            for (Path root : roots) {
                count += Files.isDirectory(root.resolve(name)) ? compareAll(root, name) : 0;
            }
            System.out.println("compared " + count + " in " + name);
        }
        verify();
    }

    private static Path root(Path path) throws IOException {
        return Files.isDirectory(path) ? path : FileSystems.newFileSystem(path, (ClassLoader) null).getPath("/");
    }

    private static int compareAll(Path root, String folder) throws IOException {
        int count = 0;
        try (Stream<Path> files = Files.list(root.resolve(folder))) {
            for (Path file : files.collect(Collectors.toList())) {
                String name = root.relativize(file).toString().replace('/', '.').replaceFirst("\\.class$", "");
                // The JVM makes holders anew for its archive.
                if (!file.toString().endsWith(".class") || name.endsWith("$Holder")) {
                    continue;
                }
                try {
                    Class<?> type = Class.forName(name, false, Rebuilt.class.getClassLoader());
                    // Some stay unlinked.
                    if (count % 8 != 0) {
                        type.getDeclaredConstructors();
                    }
                    compare(type, Files.readAllBytes(file));
                    count++;
                } catch (ClassNotFoundException | NoClassDefFoundError needsAnotherJar) {
                    continue;
                }
            }
        }
        return count;
    }

    static void compare(Class<?> type, byte[] original) {
        byte[] rebuilt = fileOf(type);
        if (rebuilt == null) {
            throw new AssertionError("no file for " + type);
        }
        boolean isTrusted = type.getClassLoader() == null;
        ClassNode[] both = {whatTheJvmKeeps(read(original, isTrusted)), read(rebuilt, isTrusted)};
        if (!Arrays.equals(Arrays.copyOf(original, 8), Arrays.copyOf(rebuilt, 8))
                || !Arrays.equals(bytes(both[0]), bytes(both[1]))) {
            String[] expected = text(both[0]);
            String[] found = text(both[1]);
            int at = 0;
            while (at < Math.min(expected.length, found.length) && expected[at].equals(found[at])) {
                at++;
            }
            throw new AssertionError(type + " differs:\n" + Arrays.toString(Arrays.copyOfRange(expected, at, at + 4))
                    + "\n" + Arrays.toString(Arrays.copyOfRange(found, at, at + 4)));
        }
        if (!isTrusted) {
            FILES.put(type.getName(), rebuilt);
        }
    }

    private static ClassNode read(byte[] file, boolean isTrusted) {
        // ASM refuses a version that is newer than itself.
        byte[] copy = file.clone();
        copy[7] = (byte) Math.min(copy[7], Opcodes.V11);
        ClassNode node = new ClassNode();
        // Of its own classes, the JVM need not keep the stack maps, nor the parameters of the first few.
        new ClassReader(copy).accept(node, isTrusted ? ClassReader.SKIP_FRAMES : 0);
        node.methods.forEach(method -> method.parameters = isTrusted ? null : method.parameters);
        node.methods.sort(Comparator.comparing(method -> method.name + method.desc));
        return node;
    }

    private static ClassNode whatTheJvmKeeps(ClassNode node) {
        node.access &= ~Opcodes.ACC_DEPRECATED;
        node.attrs = null;
        node.invisibleAnnotations = null;
        node.invisibleTypeAnnotations = null;
        for (FieldNode field : node.fields) {
            field.access &= ~Opcodes.ACC_DEPRECATED;
            field.value = (field.access & Opcodes.ACC_STATIC) == 0 ? null : field.value;
            field.attrs = null;
            field.invisibleAnnotations = null;
            field.invisibleTypeAnnotations = null;
        }
        for (MethodNode method : node.methods) {
            method.access &= method.name.equals("<clinit>") ? Opcodes.ACC_STATIC : ~Opcodes.ACC_DEPRECATED;
            method.attrs = null;
            method.invisibleAnnotations = null;
            method.invisibleTypeAnnotations = null;
            method.invisibleParameterAnnotations = null;
            method.invisibleLocalVariableAnnotations = null;
            for (AbstractInsnNode instruction : method.instructions.toArray()) {
                instruction.invisibleTypeAnnotations = null;
                AbstractInsnNode previous = instruction.getPrevious();
                if (instruction instanceof LineNumberNode
                        && previous instanceof LineNumberNode
                        && ((LineNumberNode) previous).line == ((LineNumberNode) instruction).line) {
                    method.instructions.remove(instruction);
                }
            }
        }
        return node;
    }

    private static byte[] bytes(ClassNode node) {
        ClassWriter writer = new ClassWriter(0);
        node.accept(writer);
        return writer.toByteArray();
    }

    private static String[] text(ClassNode node) {
        StringWriter text = new StringWriter();
        node.accept(new TraceClassVisitor(new PrintWriter(text)));
        return text.toString().split("\n");
    }

    /** Loads and links the rebuilt files in place of the originals. */
    private static void verify() throws ClassNotFoundException {
        ClassLoader loader = new ClassLoader(ClassLoader.getSystemClassLoader().getParent()) {
            @Override
            protected Class<?> findClass(String name) throws ClassNotFoundException {
                byte[] file = FILES.get(name);
                file = file != null ? file : fileOf(Class.forName(name, false, Rebuilt.class.getClassLoader()));
                return defineClass(name, file, 0, file.length);
            }
        };
        int count = 0;
        for (String name : FILES.keySet()) {
            try {
                Class.forName(name, false, loader).getDeclaredConstructors();
                count++;
            } catch (NoClassDefFoundError needsAnotherJar) {
                continue;
            }
        }
        System.out.println("verified " + count);
    }
}
