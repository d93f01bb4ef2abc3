import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.IntUnaryOperator;
import stackglot.Stacks;

/** Fills most of Metaspace with classes, and throws in each in turn, so that a plugin and locals read every one. */
final class Resident implements Workload {
    private static final int CLASSES = 1600;
    private static final int CALLED_IN_A_ROUND = 200;
    private static final int PASSING_CLASSES = 20;
    /** With this, the plugin {@code smap} asks for each class's file. */
    private static final String SOURCE_MAP =
            "SMAP\nRecursion.generated\nJSP\n*S JSP\n*F\n1 resident.jsp\n*L\n1#1,3:1\n*E\n";

    private final List<IntUnaryOperator> classes = new ArrayList<>();
    private final byte[] file = Generated.file(4000, SOURCE_MAP);
    private int next;

    Resident() throws ReflectiveOperationException {
        while (classes.size() < CLASSES) {
            classes.add(Generated.load(file, Resident::fail));
        }
    }

    private static int fail(int result) {
        Stacks.localsOf(new UnsupportedOperationException());
        return result;
    }

    @Override
    public void round(Random random) throws ReflectiveOperationException {
        // The application must still be able to load classes.
        List<IntUnaryOperator> passing = new ArrayList<>();
        while (passing.size() < PASSING_CLASSES) {
            passing.add(Generated.load(file, result -> result));
        }
        for (int count = 0; count < CALLED_IN_A_ROUND; count++) {
            Workload.expect(1, classes.get(next).applyAsInt(1));
            next = (next + 1) % CLASSES;
        }
    }
}
