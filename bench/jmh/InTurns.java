import calls.CpuTime;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.results.RunResult;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/**
 * Runs JMH's iterations in turns, in this JVM. With a fork for each side, a machine whose speed drifts
 * would favour whichever ran at a good time.
 */
public final class InTurns {
    private static final List<String> CALLS = List.of(
            "throwable", "throwable-again", "capture", "stack-trace", "frames", "stack-walker", "caller",
            "plain", "none", "top", "thread-trace", "plain-fast", "stack-trace-fast", "thread-trace-fast");

    private InTurns() {}

    public static void main(String[] arguments) {
        Stacks.compileVaried();
        Rounds rounds = new Rounds();
        for (String side : CALLS) {
            String call = side.replace("-again", "");
            rounds.add("hot-" + side, () -> score(iteration("hot", call, 100, 1), CpuTime.LABEL));
            rounds.add("cold-" + side, () -> {
                RunResult result = iteration("cold", call, 100, 1);
                return score(result, "nanos") / score(result, "medians");
            });
        }
        for (int depth : List.of(10, 1000)) {
            rounds.add("depth-" + depth, () -> iteration("onNewThread", "caller", depth, 1).getPrimaryResult().getScore());
        }
        rounds.add("threads-8", () -> score(iteration("hot", "caller", 100, 8), CpuTime.LABEL));
        rounds.run(8, 25);
    }

    private static double score(RunResult result, String label) {
        return result.getSecondaryResults().get(label).getScore();
    }

    private static RunResult iteration(String benchmark, String call, int depth, int threads) {
        var options = new OptionsBuilder()
                .include("Calls." + benchmark + "$")
                .param("call", call.replace("-fast", ""))
                .param("depth", Integer.toString(depth))
                .threads(threads)
                .mode(Mode.AverageTime)
                .timeUnit(TimeUnit.NANOSECONDS)
                .addProfiler(CpuTime.class)
                .forks(0)
                .warmupIterations(0)
                .measurementIterations(1)
                .measurementTime(TimeValue.milliseconds(threads > 1 ? 200 : 50))
                .shouldFailOnError(true)
                .verbosity(VerboseMode.SILENT);
        try {
            Hook.arm(call.equals("none") || call.equals("top") || call.endsWith("-fast"));
            return new Runner(options.build()).runSingle();
        } catch (RunnerException | ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }
}
