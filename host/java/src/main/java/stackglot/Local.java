package stackglot;

/**
 * A local variable, as it was when its frame was captured.
 *
 * @param state whether there is a value to show
 * @param value the value as text, or null unless it is {@linkplain State#AVAILABLE available}
 */
public record Local(State state, String value) {
    /** Whether a variable has a value to show. */
    public enum State {
        /** It has. */
        AVAILABLE,
        /** The JIT had dropped it, or it could not be read. */
        UNAVAILABLE,
        /** Its name marks it as secret. */
        REDACTED
    }
}
