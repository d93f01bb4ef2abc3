import java.io.File;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntUnaryOperator;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.Source;
import org.graalvm.polyglot.Value;
import stackglot.Stacks;

/**
 * Runs a Python file, in which {@code host} is this and {@code script} what a JavaScript file gives. If there is a class
 * path for Espresso, {@code guest} is its class {@code Guest}. usage: Polyglot PYTHON [JAVASCRIPT CLASS_PATH]
 */
public final class Polyglot {
    /** Has another thread print this one's frames, and waits until standard input has a line or ends. */
    public void pause() throws IOException {
        Thread own = Thread.currentThread();
        CompletableFuture.supplyAsync(() -> Stacks.ofWithLocals(own, 1000)).join().frames()
                .forEach(it -> System.out.println("frame " + it.function() + " " + it.locals()));
        System.out.println("paused");
        System.in.read();
    }

    /** Espresso takes only the host's objects for its interfaces. */
    public IntUnaryOperator operator(Value function) {
        return new Operator(function);
    }

    /** Calls a function of any language. */
    public record Operator(Value function) implements IntUnaryOperator {
        @Override
        public int applyAsInt(int operand) {
            return function.execute(operand).asInt();
        }
    }

    public static void main(String[] arguments) throws IOException {
        Context.Builder builder = Context.newBuilder().allowAllAccess(true);
        if (arguments.length > 2) {
            builder.option("java.Classpath", arguments[2]).option("java.Polyglot", "true");
            builder.option("java.PolyglotInterfaceMappings", "java.util.function.IntUnaryOperator");
        }
        try (Context context = builder.build()) {
            Value names = context.getBindings("python");
            names.putMember("host", new Polyglot());
            if (arguments.length > 2) {
                names.putMember("script", context.eval(Source.newBuilder("js", new File(arguments[1])).build()));
                names.putMember("guest", context.getBindings("java").getMember("Guest"));
            }
            context.eval(Source.newBuilder("python", new File(arguments[0])).build());
        }
    }
}
