import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;

/** A Java agent that retransforms {@code Throwable} between the exceptions that it makes. */
public final class Neighbour implements ClassFileTransformer {
    private static Instrumentation instrumentation;

    private Neighbour() {}

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
        given.addTransformer(new Neighbour(), true);
    }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < 3; round++) {
            new IllegalStateException("round " + round);
            instrumentation.retransformClasses(Throwable.class);
        }
    }
}
