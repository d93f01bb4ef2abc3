import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import stackglot.Frame;
import stackglot.Scope;
import stackglot.Stack;
import stackglot.Stacks;

/** Where context frames show, and how long. */
@SuppressWarnings("try")
public final class Contexts {
    private Contexts() {}

    public static void main(String[] arguments) throws Exception {
        threads(); // First, so that a virtual thread links the API.
        nested();
        outliving();
        closing();
        limits();
        hops();
        crowded();
        Check.equal(here(), "here main");
        System.out.println("agent " + Stacks.isAgentLoaded());
    }

    private static String here() {
        return Check.names(Stacks.capture(64));
    }

    private static void nested() {
        try (Scope route = Stacks.push("http", "route"); Scope filter = Stacks.push("http", "filter")) {
            Check.equal(here(), "here filter route nested main");
            query();
        }
        Check.equal(here(), "here nested main");
    }

    private static void query() {
        try (Scope sql = Stacks.push("sql", "größe😀", "orders.sql", 7)) {
            Check.equal(here(), "here größe😀 query filter route nested main");
            Stack two = Stacks.capture(2);
            Check.equal(List.of(Check.names(two), two.truncated()), List.of("größe😀 query", true));
            Frame top = two.frames().get(0);
            Check.equal(top.toString(), "sql größe😀 (orders.sql:7)");
            Check.that(top.isContext() && !two.frames().get(1).isContext(), two);
            Check.equal(Stacks.caller().function(), "Contexts.nested");
            Check.equal(Stacks.nearestGuest(), Optional.empty());
        }
    }

    private static Scope open(String name) {
        return Stacks.push("test", name);
    }

    private static void outliving() {
        try (Scope scope = open("opened")) {
            Check.equal(here(), "here opened outliving main");
        }
    }

    private static void closing() {
        Scope first = open("first");
        Scope second = open("second");
        Scope third = open("third");
        first.close();
        first.close();
        Check.equal(here(), "here third second closing main");
        Check.onNewThread(() -> {
            Check.equal(here(), "here");
            third.close();
        });
        Check.equal(here(), "here second closing main");
        second.close();

        Scope[] orphan = new Scope[1];
        Check.onNewThread(() -> orphan[0] = open("orphan"));
        orphan[0].close();
    }

    private static void limits() {
        Check.fails(NullPointerException.class, () -> Stacks.push("sql", null));
        try (Scope scope = Stacks.push("sql", "x".repeat(100_000), null, -5)) {
            Frame top = Stacks.capture(1).frames().get(0);
            Check.equal(List.of(top.toString(), top.line()), List.of("sql " + "x".repeat(1024), -1));
        }
        List<Scope> scopes = new ArrayList<>();
        while (scopes.size() < 300) {
            scopes.add(Stacks.push("test", "s" + scopes.size()));
        }
        List<Frame> frames = Stacks.capture(1000).frames();
        Check.equal(List.of(frames.size(), frames.get(0).function()), List.of(256 + 2, "s255"));
        scopes.forEach(Scope::close);
    }

    private static void hops() {
        try (Scope route = Stacks.push("http", "route")) {
            String first = Stacks.exportContext();
            Check.onNewThread(() -> secondHop(first));
        }
    }

    private static void secondHop(String context) {
        try (Scope job = Stacks.push("queue", "job"); Scope adopted = Stacks.adoptContext(context)) {
            Check.equal(here(), "here job secondHop ~route ~hops ~main");
            String second = Stacks.exportContext();
            Check.onNewThread(() -> Check.equal(Check.names(adopt(second)), "adopt ~job ~secondHop ~route ~hops ~main"));
        }
        Check.equal(here(), "here secondHop");
    }

    private static Stack adopt(String context) {
        try (Scope scope = Stacks.adoptContext(context)) {
            return Stacks.capture(1000);
        }
    }

    private static String down(int depth, Supplier<String> work) {
        return depth == 0 ? work.get() : down(depth - 1, work);
    }

    /** A context frame is exported from far below the top, and after a chain of many hops. */
    private static void crowded() {
        String context = Stacks.exportContext();
        for (int hop = 0; hop < 40; hop++) {
            try (Scope adopted = Stacks.adoptContext(context); Scope scope = Stacks.push("test", "hop" + hop)) {
                context = down(500, Stacks::exportContext);
            }
        }
        List<Frame> remote = adopt(context).frames().stream().filter(Frame::isAsync).toList();
        Check.equal(remote.size(), 128);
        Check.equal(remote.get(15).function(), "Contexts.down");
        Check.equal(List.of(remote.get(16).function(), remote.get(33).function()), List.of("hop39", "hop38"));
    }

    private static void threads() throws Exception {
        List<Callable<Void>> tasks = new ArrayList<>();
        for (int index = 0; index < 200; index++) {
            String name = "task" + index;
            tasks.add(() -> task(name));
        }
        ExecutorService threads = Check.lightThreads();
        for (Future<Void> task : threads.invokeAll(tasks)) {
            task.get();
        }
        threads.shutdown();
    }

    private static Void task(String name) throws InterruptedException {
        try (Scope scope = Stacks.push("test", name)) {
            for (int turn = 0; turn < 3; turn++) {
                Thread.sleep(1);
                Check.equal(here(), "here " + name + " task");
            }
        }
        return null;
    }
}
