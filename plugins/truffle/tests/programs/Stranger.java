import com.oracle.truffle.api.frame.VirtualFrame;
import com.oracle.truffle.api.nodes.RootNode;

/** A function in a Truffle language that no plugin knows. */
public final class Stranger extends RootNode {
    private Stranger() {
        super(null);
    }

    public static void call(Runnable script) {
        new Stranger().getCallTarget().call(script);
    }

    @Override
    public Object execute(VirtualFrame frame) {
        ((Runnable) frame.getArguments()[0]).run();
        return this;
    }
}
