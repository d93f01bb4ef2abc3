import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.sql.DriverManager;
import java.sql.Statement;
import java.util.Arrays;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import javax.script.ScriptEngine;
import javax.script.ScriptEngineManager;
import javax.tools.ToolProvider;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Keeps a real program at work until {@link Twins} has compared enough. usage: Programs NAME COUNT SOURCES */
@SuppressWarnings("serial")
public final class Programs {
    private Programs() {}

    private static Callable<?> javac(String sources) {
        Stream<String> files = Arrays.stream(new File(sources).listFiles()).map(File::getPath);
        String[] all = Stream.concat(Stream.of("-proc:none", "-d", "out"), files).toArray(String[]::new);
        return () -> ToolProvider.getSystemJavaCompiler().run(null, null, null, all);
    }

    private static Callable<?> h2() throws Exception {
        Statement sql = DriverManager.getConnection("jdbc:h2:mem:").createStatement();
        return () -> sql.execute("""
                create table item(id int primary key, kind varchar(9), price decimal(9, 2));
                create index on item(kind);
                insert into item select x, 'k' || mod(x, 7), x * 1.5 from system_range(1, 200);
                update item set price = price + 1 where kind in (select kind from item where id < 3);
                create table sums as select a.kind, sum(b.price) from item a join item b using (id) group by a.kind;
                drop table item, sums""");
    }

    private static Callable<?> tomcat() throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setSilent(true);
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        Context context = tomcat.addContext("", new File("").getAbsolutePath());
        Tomcat.addServlet(context, "echo", new HttpServlet() {
            @Override
            protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
                response.getOutputStream().print(request.getParameter("text"));
            }
        }).addMapping("/echo");
        tomcat.start();
        URI address = URI.create("http://127.0.0.1:" + tomcat.getConnector().getLocalPort() + "/echo?text=a%20b");
        return () -> {
            try (var in = address.toURL().openStream()) {
                return in.readAllBytes();
            }
        };
    }

    private static Callable<?> jruby() {
        System.setProperty("jruby.jit.threshold", "5");
        ScriptEngine ruby = new ScriptEngineManager().getEngineByName("jruby");
        return () -> ruby.eval("""
                require 'erb'
                require 'json'
                50.times { |n| JSON.parse(ERB.new('[<%= (1..9).map { |x| x * n }.join(",") %>]').result(binding)) }""");
    }

    public static void main(String[] arguments) throws Exception {
        Callable<?> work = switch (arguments[0]) {
            case "javac" -> javac(arguments[2]);
            case "h2" -> h2();
            case "tomcat" -> tomcat();
            default -> jruby();
        };
        int wanted = Integer.parseInt(arguments[1]);
        while (Twins.SERVED.get() < wanted && Twins.COMPARED.get() < 2 * wanted) {
            work.call();
        }
        System.out.println(Twins.COMPARED + " " + Twins.SERVED + " " + Twins.DIFFERENT);
        System.exit(0);
    }
}
