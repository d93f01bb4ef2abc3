/** As the system class loader, it holds the JVM at the end of its start, where it hears tools but offers no JVMTI. */
public final class SlowLoader extends ClassLoader {
    public SlowLoader(ClassLoader parent) throws InterruptedException {
        super(parent);
        Thread.sleep(2000);
    }
}
