/** Stands for a generated class. The tests add source maps to it, which depend on its lines. */
public final class Generated {
  static final String ATTRIBUTE = "SourceDebugExtension";

  private Generated() {}

  private static Exception fail() {
    return new IllegalStateException();
  }

  public static void main(String[] arguments) {
    fail();
  }
}
