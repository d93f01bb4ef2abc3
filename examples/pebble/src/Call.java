package pebble;

import java.util.HashMap;
import java.util.Map;

/** One frame of Pebble's own stack. */
final class Call {
    final Function function;
    final Call caller;
    final Map<String, Object> variables = new HashMap<>();
    int line;

    Call(Function function, Call caller) {
        this.function = function;
        this.caller = caller;
    }

    /** Runs only while this call is on Pebble's stack. */
    Object run(Interpreter interpreter) {
        return function.body().eval(interpreter, this);
    }
}
