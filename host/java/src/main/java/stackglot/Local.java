package stackglot;

import java.util.Objects;

/** A local variable, as it was when its frame was captured. */
public final class Local {
    /** Whether a variable has a value to show. */
    public enum State {
        /** It has. */
        AVAILABLE,
        /** The JIT had dropped it, or it could not be read. */
        UNAVAILABLE,
        /** Its name marks it as secret. */
        REDACTED
    }

    private final State state;
    private final String value;

    /**
     * Makes one.
     *
     * @param state whether there is a value to show
     * @param value the value as text, or null
     */
    public Local(State state, String value) {
        this.state = state;
        this.value = value;
    }

    /**
     * Says whether there is a value to show.
     *
     * @return the state
     */
    public State state() {
        return state;
    }

    /**
     * Gives the value as text.
     *
     * @return null unless it is {@linkplain State#AVAILABLE available}
     */
    public String value() {
        return value;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Local && state == ((Local) other).state && Objects.equals(value, ((Local) other).value);
    }

    @Override
    public int hashCode() {
        return Objects.hash(state, value);
    }

    @Override
    public String toString() {
        return "Local[state=" + state + ", value=" + value + "]";
    }
}
