import org.luaj.vm2.Globals;
import org.luaj.vm2.lib.jse.CoerceJavaToLua;
import org.luaj.vm2.lib.jse.JsePlatform;
import org.luaj.vm2.luajc.LuaJC;

/** usage: Lua plain|debug|compiled|compiled-debug FILE */
public final class Lua {
    private Lua() {}

    public static void main(String[] arguments) throws Exception {
        Globals globals = arguments[0].endsWith("debug") ? JsePlatform.debugGlobals() : JsePlatform.standardGlobals();
        if (arguments[0].startsWith("compiled")) {
            LuaJC.install(globals);
        }
        globals.set("host", CoerceJavaToLua.coerce(new Host()));
        Host.run(() -> globals.loadfile(arguments[1]).call());
    }
}
