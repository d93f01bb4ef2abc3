import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.OutputStream;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** Compiles the Java API in memory, and always gets the same bytes. */
final class Javac implements Workload {
    private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    private final StandardJavaFileManager disk = compiler.getStandardFileManager(null, null, null);
    private final File[] sources = Soak.ROOT.resolve("host/java/src/main/java/stackglot").toFile().listFiles();
    private Integer firstHash;

    @Override
    public void round(Random random) throws Exception {
        disk.setLocation(StandardLocation.CLASS_PATH, List.of());
        Memory memory = new Memory();
        List<String> flags = List.of("-proc:none");
        var task = compiler.getTask(null, memory, null, flags, null, disk.getJavaFileObjects(sources));
        Workload.expect(true, task.call());
        int hash = Arrays.hashCode(memory.classes.toByteArray());
        firstHash = firstHash == null ? hash : firstHash;
        Workload.expect(firstHash, hash);
    }

    private final class Memory extends ForwardingJavaFileManager<JavaFileManager> {
        final ByteArrayOutputStream classes = new ByteArrayOutputStream();

        Memory() {
            super(disk);
        }

        @Override
        public String inferBinaryName(Location location, JavaFileObject file) {
            if (file.getName().hashCode() % 64 == 0) {
                Witness.compare(0);
            }
            return super.inferBinaryName(location, file);
        }

        @Override
        public JavaFileObject getJavaFileForOutput(
                Location where, String name, JavaFileObject.Kind kind, FileObject from) {
            Witness.compare(0);
            return new SimpleJavaFileObject(URI.create("memory:/" + name), kind) {
                @Override
                public OutputStream openOutputStream() {
                    return classes;
                }
            };
        }
    }
}
