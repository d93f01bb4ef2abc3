/** An error whose message does not say which order it was about. */
public final class Checkout {
    record Order(String item, int quantity) {}

    private Checkout() {}

    private static int reserve(Order order, int inStock) {
        int left = inStock - order.quantity();
        if (left < 0) {
            throw new IllegalStateException("out of stock");
        }
        return left;
    }

    private static void buy(String customer, String token) {
        try {
            reserve(new Order("teapot", 3), 2);
        } catch (IllegalStateException e) {
            System.out.println("Sorry, " + customer + ": " + e.getMessage());
        }
    }

    public static void main(String[] arguments) {
        buy("Ada", "s3cr3t");
    }
}
