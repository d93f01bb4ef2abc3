import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.management.JMException;
import javax.management.ObjectName;

/** Measures native memory. */
final class Natives {
    private static final Pattern USE = Pattern.compile("\\((?:malloc|arena|tracking overhead)=(\\d+)KB");
    /** What JVMTI and JNI allocate for an agent is under these. */
    private static final Pattern FOR_AGENTS = Pattern.compile("\\s*(Internal|Serviceability) ");

    static {
        load();
    }

    private Natives() {}

    @SuppressWarnings("restricted")
    private static void load() {
        System.load(Path.of("libnatives.so").toAbsolutePath().toString());
    }

    private static native long mallocBytes();

    /** All that malloc has handed out, less what the JVM's own tracking says is for its own work. */
    static long agentsBytes() throws JMException {
        ObjectName commands = new ObjectName("com.sun.management:type=DiagnosticCommand");
        Object[] arguments = {new String[] {"summary"}};
        String[] types = {String[].class.getName()};
        Object summary =
                ManagementFactory.getPlatformMBeanServer().invoke(commands, "vmNativeMemory", arguments, types);
        long bytes = mallocBytes();
        for (String category : summary.toString().split("\n-")) {
            Matcher use = USE.matcher(category);
            while (!FOR_AGENTS.matcher(category).lookingAt() && use.find()) {
                bytes -= Long.parseLong(use.group(1)) << 10;
            }
        }
        return bytes;
    }
}
