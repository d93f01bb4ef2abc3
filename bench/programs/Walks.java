import java.io.ByteArrayOutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * The bare walker beside JVMTI, through the agent in host/jvm/examples/probe.
 *
 * <p>usage: Walks hot | cold | javac SOURCES
 */
public final class Walks {
    private Walks() {}

    private static native int walk(boolean natively, int times);

    private static native void sampleAllocations(int interval);

    private static native void endRound(boolean counts);

    private static int depth;

    private static double hot(boolean natively, int times) {
        long start = Rounds.now();
        Stacks.same(93, () -> depth = walk(natively, times));
        return (double) (Rounds.now() - start) / times;
    }

    private static double cold(boolean natively) {
        return Stacks.medianWhenCold(() -> depth = walk(natively, 1));
    }

    private static void javac(Path sources) throws Exception {
        Stream<String> flags = Stream.of("-proc:none", "-nowarn", "-d", Files.createDirectories(Path.of("out")).toString());
        String[] arguments;
        try (Stream<Path> files = Files.walk(sources)) {
            arguments = Stream.concat(flags, files.map(Path::toString).filter(name -> name.endsWith(".java"))).toArray(String[]::new);
        }
        sampleAllocations(64 << 10);
        for (int round = -20; round < 20; round++) {
            for (int again = 0; again < 8; again++) {
                if (ToolProvider.getSystemJavaCompiler().run(null, null, new ByteArrayOutputStream(), arguments) != 0) {
                    throw new AssertionError("javac failed");
                }
            }
            endRound(round >= 0);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Rounds rounds = new Rounds().add("depth", () -> depth);
        switch (arguments[0]) {
            case "hot":
                for (int index = 0; index < 30_000; index++) {
                    hot(true, 1);
                }
                rounds.add("jvmti", () -> hot(false, 500)).add("jvmti-again", () -> hot(false, 500));
                rounds.add("walker", () -> hot(true, 10_000)).run(10, 60);
                break;
            case "cold":
                Stacks.compileVaried();
                rounds.add("jvmti", () -> cold(false)).add("jvmti-again", () -> cold(false));
                rounds.add("walker", () -> cold(true)).run(20, 40);
                break;
            default:
                javac(Path.of(arguments[1]));
        }
    }
}
