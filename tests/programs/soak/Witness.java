import static java.util.stream.Collectors.toList;

import java.util.List;
import stackglot.Frame;
import stackglot.Stacks;

/** Sets the agent's walker beside the JVM's own, from deep inside a workload. */
public final class Witness {
    private static final StackWalker WALKER = StackWalker.getInstance(StackWalker.Option.SHOW_REFLECT_FRAMES);
    /** A benchmark turns it off, as the agent makes it faster. */
    static boolean enabled = true;

    private Witness() {}

    /** Returns its argument, so that SQL can call it. */
    public static int compare(int passed) {
        if (enabled) {
            compare(Stacks.capture(1024).frames(), WALKER.walk(all -> all.map(Witness::text).collect(toList())));
            // A null pointer always has the JVM's own trace.
            Throwable[] twins = {new NullPointerException(), new Throwable()};
            Workload.expect(List.of(twins[0].getStackTrace()), List.of(twins[1].getStackTrace()));
        }
        return passed;
    }

    private static void compare(List<Frame> ours, List<String> jvms) {
        Workload.expect(jvms, ours.stream().map(frame -> frame.function() + ":" + frame.line()).collect(toList()));
    }

    private static String text(StackWalker.StackFrame frame) {
        return frame.getClassName().replaceAll("(?<=Accessor|\\$Proxy|jdk\\.proxy)\\d+", "")
                + "." + frame.getMethodName() + ":" + Math.max(frame.getLineNumber(), -1);
    }
}
