const till = new (Java.type('Till'))();

class Cart {
  price(item) {
    return till.price(item);
  }

  checkout(items) {
    items.forEach(function scan(item) {
      till.ring(item, (name) => new Cart().price(name));
    });
  }
}

new Cart().checkout(['tea']);
