import java.lang.instrument.ClassDefinition;
import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Scanner;
import java.util.stream.IntStream;

/** Makes exceptions in {@code Till} while that is rewritten, redefined or unloaded. */
public final class Shop {
    private static final Runnable NOTHING = () -> {};

    private Shop() {}

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "traced": {
                RuntimeException first = Till.sell("loaded ", NOTHING);
                Tracer.instrumentation.retransformClasses(Till.class);
                RuntimeException second = Till.sell("retransformed ", NOTHING);
                System.out.println("ready");
                new Scanner(System.in).nextLine();
                System.out.println(second.getStackTrace()[0]);
                System.out.println(first.getMessage());
                break;
            }
            case "redefined": {
                byte[] first = Files.readAllBytes(Path.of(arguments[1], "Till.class"));
                byte[] second = Files.readAllBytes(Path.of(arguments[2], "Till.class"));
                for (int round = 0; round < 20; round++) {
                    Till.sell("before ", NOTHING);
                    Till.sell("obsolete ", () -> redefine(second));
                    Till.sell("after ", NOTHING);
                    Till.sell("obsolete ", () -> redefine(first));
                }
                break;
            }
            case "racing": {
                byte[][] versions = {
                    Files.readAllBytes(Path.of(arguments[1], "Till.class")),
                    Files.readAllBytes(Path.of(arguments[2], "Till.class")),
                };
                // The first leaves the code as it is, and so gives the old method no id of its own.
                Thread redefiner = new Thread(() -> IntStream.range(0, 200).forEach(n -> redefine(versions[n % 2])));
                redefiner.start();
                Runnable seller = () -> {
                    for (int sale = 0; sale < 3000 && redefiner.isAlive(); sale++) {
                        Till.sell("obsolete or not ", NOTHING);
                    }
                };
                IntStream.range(0, 3).forEach(n -> new Thread(seller).start());
                break;
            }
            case "unloaded": {
                for (int round = 0; round < 20; round++) {
                    WeakReference<?> loader = sellInOwnLoader();
                    while (loader.get() != null) {
                        System.gc();
                    }
                }
                break;
            }
            case "handle": {
                new Thread(Shop::sellThroughHandle).start();
                break;
            }
            default: {
                Till.sell("early ", NOTHING);
                System.out.println("ready");
                new Scanner(System.in).nextLine();
                Till.sell("late ", NOTHING);
                break;
            }
        }
    }

    private static void sellThroughHandle() {
        try {
            var sell = MethodHandles.lookup().unreflect(Till.class.getMethod("sell", String.class, Runnable.class));
            for (StackTraceElement frame : ((RuntimeException) sell.invokeExact("held ", NOTHING)).getStackTrace()) {
                System.out.println(frame.getClassName() + "." + frame.getMethodName());
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    private static void redefine(byte[] file) {
        try {
            Tracer.instrumentation.redefineClasses(new ClassDefinition(Till.class, file));
        } catch (Exception e) {
            throw new AssertionError(e);
        }
    }

    private static WeakReference<?> sellInOwnLoader() throws Exception {
        URL[] here = {Shop.class.getProtectionDomain().getCodeSource().getLocation()};
        try (URLClassLoader loader = new URLClassLoader(here, null)) {
            loader.loadClass("Till").getMethod("sell", String.class, Runnable.class).invoke(null, "gone ", NOTHING);
            return new WeakReference<>(loader);
        }
    }
}
