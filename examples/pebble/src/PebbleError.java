package pebble;

/** An error in a running program, with Pebble's own account of where it happened. */
@SuppressWarnings("serial")
final class PebbleError extends RuntimeException {
    final String backtrace;

    PebbleError(String message) {
        super(message);
        StringBuilder text = new StringBuilder("error: " + message + "\n");
        for (Call call = Interpreter.STACK.get().top; call != null; call = call.caller) {
            text.append("  at " + call.function.name() + " (" + call.function.file() + ":" + call.line + ")\n");
        }
        backtrace = text.toString();
    }
}
