import freemarker.cache.ClassTemplateLoader;
import freemarker.template.Configuration;
import freemarker.template.DefaultObjectWrapper;
import freemarker.template.TemplateException;
import freemarker.template.TemplateExceptionHandler;
import java.io.IOException;
import java.io.Writer;
import java.util.Map;

/** Renders a template of the class path, and prints the FTL stack trace of each error. usage: FreeMarker FILE [ROUNDS] */
public final class FreeMarker {
    private final Configuration configuration = new Configuration(Configuration.VERSION_2_3_33);

    private FreeMarker() {
        configuration.setTemplateLoader(new ClassTemplateLoader(FreeMarker.class, "/"));
        configuration.setTemplateExceptionHandler(TemplateExceptionHandler.RETHROW_HANDLER);
        configuration.setLogTemplateExceptions(false);
    }

    /** A template calls this to render another inside itself. */
    public String render(String name, int round) throws IOException {
        var statics = ((DefaultObjectWrapper) configuration.getObjectWrapper()).getStaticModels();
        try {
            var model = Map.of("host", new Host(), "engine", this, "statics", statics, "round", round);
            configuration.getTemplate(name).process(model, Writer.nullWriter());
        } catch (TemplateException error) {
            System.out.println("trace\n" + error.getFTLInstructionStack());
        }
        return "";
    }

    public static void main(String[] arguments) throws Exception {
        var engine = new FreeMarker();
        for (int round = 0; round < (arguments.length > 1 ? Integer.parseInt(arguments[1]) : 1); round++) {
            int own = round;
            Host.run(() -> engine.render(arguments[0], own));
        }
    }
}
