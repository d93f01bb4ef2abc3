import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import javax.script.Invocable;
import javax.script.ScriptEngine;
import javax.script.ScriptEngineManager;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;

/**
 * A workload that obeys one command for each line of standard input, and answers with a number.
 *
 * <pre>
 * usage: Profiled javac SOURCES | ruby FILE FAULTS
 *
 * work COUNT            does the work so many times
 * async COMMAND         tells async-profiler
 * jfr EVENT KEY VALUE   starts a flight recording
 * jfr-stop              answers with its count of events
 * trace BOOLEAN         has the probe call GetStackTrace at every allocation, or not
 * </pre>
 */
public final class Profiled {
    private static Recording recording;

    private Profiled() {}

    private static native void traceAllocations(boolean isOn);

    private static Callable<?> javac(Path sources) throws Exception {
        Stream<String> flags = Stream.of("-proc:none", "-nowarn", "-cp", "out", "-d", Files.createDirectories(Path.of("out")).toString());
        try (Stream<Path> files = Files.walk(sources)) {
            String[] all = Stream.concat(flags, files.map(Path::toString).filter(name -> name.endsWith(".java"))).toArray(String[]::new);
            return () -> {
                if (ToolProvider.getSystemJavaCompiler().run(null, null, new ByteArrayOutputStream(), all) != 0) {
                    throw new AssertionError("javac failed");
                }
                return null;
            };
        }
    }

    private static Callable<?> ruby(Path file, int faults) throws Exception {
        System.setProperty("jruby.compile.mode", "OFF");
        ScriptEngine engine = new ScriptEngineManager().getEngineByName("jruby");
        engine.eval(Files.readString(file));
        return () -> ((Invocable) engine).invokeFunction("work", faults);
    }

    private static long work(Callable<?> work, int count) throws Exception {
        for (int again = 0; again < count; again++) {
            work.call();
        }
        return count;
    }

    private static long async(String command) throws Exception {
        Class<?> type = Class.forName("one.profiler.AsyncProfiler");
        Object profiler = type.getMethod("getInstance").invoke(null);
        type.getMethod("execute", String.class).invoke(profiler, command);
        return 0;
    }

    private static long record(String event, String key, String value) {
        recording = new Recording();
        recording.setMaxAge(Duration.ofHours(1));
        recording.enable(event).withStackTrace().with(key, value);
        recording.start();
        return 0;
    }

    private static long endRecording() throws Exception {
        Path file = Path.of("recording.jfr");
        recording.stop();
        recording.dump(file);
        recording.close();
        return RecordingFile.readAllEvents(file).size();
    }

    public static void main(String[] arguments) throws Exception {
        Callable<?> work = arguments[0].equals("javac") ? javac(Path.of(arguments[1])) : ruby(Path.of(arguments[1]), Integer.parseInt(arguments[2]));
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            System.out.println(answer(work, line.split(" ")));
        }
    }

    private static Object answer(Callable<?> work, String[] words) throws Exception {
        switch (words[0]) {
            case "work":
                return work(work, Integer.parseInt(words[1]));
            case "async":
                return async(words[1]);
            case "jfr":
                return record(words[1], words[2], words[3]);
            case "jfr-stop":
                return endRecording();
            default:
                traceAllocations(Boolean.parseBoolean(words[1]));
                return 0;
        }
    }
}
