"""Marks its methods by failing in them, allocates, and waits for a lock."""
import threading
import time


def tell(name):
    try:
        raise KeyError(name)
    except KeyError:
        pass


class Cart(object):
    class Line:
        def call(self):
            tell("Cart.Line.call")

    def call(self):
        tell("Cart.call")

    @staticmethod
    def build():
        tell("Cart.build")


class Gift(Cart):
    pass


def call():
    tell("")


def hold(lock):
    with lock:
        time.sleep(0.2)


for target in [Cart().call, Gift().call, Cart.Line().call, Cart.build, call]:
    target()
kept = [kind() for kind in [Gift, Cart.Line] * 50000]
shared = threading.Lock()
threads = [threading.Thread(target=hold, args=(shared,)) for _ in range(2)]
for thread in threads:
    thread.start()
