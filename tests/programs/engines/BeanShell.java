import bsh.EvalError;
import bsh.Interpreter;

/**
 * Runs a file once, or once for each round, and prints the script's own trace of each error.
 * usage: BeanShell FILE [ROUNDS DRIVER]
 */
public final class BeanShell {
    private BeanShell() {}

    public static void main(String[] arguments) throws Exception {
        var interpreter = new Interpreter();
        interpreter.set("host", new Host());
        Host.run(() -> interpreter.source(arguments[0]));
        for (int round = 0; arguments.length > 1 && round < Integer.parseInt(arguments[1]); round++) {
            try {
                interpreter.set("round", round);
                interpreter.source(arguments[2]);
            } catch (EvalError error) {
                System.out.print("trace\nat Line: " + error.getErrorLineNumber() + " : in file: " + error.getErrorSourceFile());
                System.out.println(" : " + error.getScriptStackTrace());
            }
        }
    }
}
