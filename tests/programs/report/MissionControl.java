import java.io.File;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IType;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkAttributes;

/**
 * Reads a JFR file with JMC's parser. For each type of event and stack, it prints how many events
 * there are, and the sums of their nanoseconds and of their bytes. A second argument puts threads in
 * the place of stacks.
 */
public final class MissionControl {
    private MissionControl() {}

    public static void main(String[] arguments) throws Exception {
        Map<String, long[]> sums = new TreeMap<>();
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(arguments[0]))) {
            IType<IItem> type = items.getType();
            var stacks = JfrAttributes.EVENT_STACKTRACE.getAccessor(type);
            var durations = JfrAttributes.DURATION.getAccessor(type);
            var threads = JfrAttributes.EVENT_THREAD.getAccessor(type);
            var sizes = JdkAttributes.SAMPLE_WEIGHT.getAccessor(type);
            for (IItem item : items) {
                String stack = stacks.getMember(item).getFrames().stream()
                        .map(MissionControl::describe)
                        .collect(Collectors.joining(" < "));
                if (arguments.length > 1 && threads != null) {
                    stack = threads.getMember(item).getThreadName();
                }
                long[] sum = sums.computeIfAbsent(type.getIdentifier() + ": " + stack, key -> new long[3]);
                sum[0]++;
                sum[1] += durations == null ? 0 : durations.getMember(item).longValueIn(UnitLookup.NANOSECOND);
                sum[2] += sizes == null ? 0 : sizes.getMember(item).longValueIn(UnitLookup.BYTE);
            }
        }
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        sums.forEach((key, sum) -> out.println(sum[0] + " " + sum[1] + " " + sum[2] + " " + key));
    }

    private static String describe(IMCFrame frame) {
        return frame.getMethod().getType().getFullName() + "." + frame.getMethod().getMethodName()
                + ":" + frame.getFrameLineNumber();
    }
}
