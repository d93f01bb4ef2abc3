import java.util.ArrayList;
import java.util.List;
import stackglot.Stacks;

/** Reads its own exceptions' variables, and sets a mark. */
public final class Inspector {
    private Inspector() {}

    private static Exception make(int n, String token) {
        int later = n;
        Exception made = new IllegalStateException("made");
        later++;
        return later > n ? made : null;
    }

    private static void print(Throwable throwable) {
        List<String> words = new ArrayList<>();
        Stacks.localsOf(throwable).ifPresent(stack -> stack.frames().get(0).locals().forEach(
                (name, local) -> words.add(name + ":" + local.state() + ":" + local.value())));
        System.out.println(words);
    }

    private static void marked(int items) {
        Stacks.mark("cart");
    }

    public static void main(String[] arguments) {
        marked(3);
        Exception first = make(0, "hidden");
        for (int n = 1; n < 64; n++) {
            make(n, "hidden");
        }
        print(first);
        Exception last = make(64, "hidden");
        print(first);
        print(last);
        print(new ArithmeticException());
    }
}
