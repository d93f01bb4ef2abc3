import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import javax.script.Invocable;
import javax.script.ScriptEngine;
import javax.script.ScriptEngineManager;

/** Starts two Jython jars in class loaders of their own. One calls the other, which fails. */
public class Embedder {
    public static void main(String[] jars) throws Exception {
        ScriptEngine outer = start(jars[0]);
        ScriptEngine inner = start(jars[1]);
        inner.eval("def pay():\n  raise FloatingPointError('inner')\ndef run():\n  pay()\n  pass");
        outer.put("job", ((Invocable) inner).getInterface(Runnable.class));
        outer.eval("def buy():\n  try: job.run()\n  except: raise FloatingPointError('outer')");
        outer.eval("\ntry: buy()\nexcept FloatingPointError: pass");
    }

    private static ScriptEngine start(String jar) throws Exception {
        ClassLoader loader = new URLClassLoader(new URL[] {Path.of(jar).toUri().toURL()});
        Thread.currentThread().setContextClassLoader(loader);
        return new ScriptEngineManager(loader).getEngineByName("python");
    }
}
