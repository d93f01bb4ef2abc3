import java.util.Objects;
import java.util.Random;

/** Work that checks its own result. */
interface Workload {
    void round(Random random) throws Exception;

    static void expect(Object expected, Object actual) {
        if (!Objects.equals(expected, actual)) {
            // A workload's own code might swallow an exception.
            new AssertionError("expected " + expected + "\n but got " + actual).printStackTrace();
            Runtime.getRuntime().halt(3);
        }
    }
}
