package pebble;

import java.util.HashMap;
import java.util.Map;

/** The functions of a program, and the stack of each thread that runs it. */
final class Interpreter {
    static final class CallStack {
        Call top;
    }

    static final ThreadLocal<CallStack> STACK = ThreadLocal.withInitial(CallStack::new);

    final Map<String, Function> functions = new HashMap<>();

    Object call(Function function, Object... arguments) {
        if (arguments.length != function.parameters().size()) {
            throw new PebbleError("wrong number of arguments for " + function.name());
        }
        CallStack stack = STACK.get();
        Call call = new Call(function, stack.top);
        for (int i = 0; i < arguments.length; i++) {
            call.variables.put(function.parameters().get(i), arguments[i]);
        }
        stack.top = call;
        try {
            return call.run(this);
        } finally {
            stack.top = call.caller;
        }
    }
}
