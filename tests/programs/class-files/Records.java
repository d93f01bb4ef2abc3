import java.util.List;

/** Compares the kinds of class that JDK 8 and 11 lack, and then runs {@link Rebuilt}. */
final class Records {
    sealed interface Shape permits Box {}

    @Oddities.Note("class")
    record Box<@Oddities.Typed T>(@Oddities.Note("component") List<@Oddities.Typed T> items, long size)
            implements Shape {}

    private Records() {}

    public static void main(String[] packages) throws Throwable {
        new Box<>(List.of(), 1).toString();
        Oddities.compare(Shape.class);
        Oddities.compare(Box.class);
        Rebuilt.main(packages);
    }
}
