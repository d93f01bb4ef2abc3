import java.nio.file.Files;
import java.nio.file.Path;

/** Hello, world; then whether class data sharing is on, and its peak resident memory. */
public final class Hello {
    private Hello() {}

    public static void main(String[] arguments) throws Exception {
        System.out.println("Hello");
        System.out.println(System.getProperty("java.vm.info"));
        System.out.write(Files.readAllBytes(Path.of("/proc/self/status")));
        System.out.flush();
    }
}
