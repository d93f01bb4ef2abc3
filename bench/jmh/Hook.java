import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;

/** Switches the agent's exception hooks, so that the side with no agent can share its JVM. */
public final class Hook {
    /** Those that the policy has switched on. */
    private static final List<Field> SWITCHES = new ArrayList<>();

    private Hook() {}

    public static void arm(boolean armed) throws ReflectiveOperationException {
        if (SWITCHES.isEmpty()) {
            for (String name : List.of("armed", "tracing", "cutting")) {
                Field field = Class.forName("java.lang.StackglotHook").getDeclaredField(name);
                field.setAccessible(true);
                if (field.getBoolean(null)) {
                    SWITCHES.add(field);
                }
            }
        }
        for (Field field : SWITCHES) {
            field.setBoolean(null, armed);
        }
    }
}
