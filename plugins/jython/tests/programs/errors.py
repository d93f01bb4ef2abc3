"""Exception classes in a module of their own."""


class ShopError(Exception):
    pass


class Retryable:
    pass


class SoldOut(ShopError, Retryable):
    def __init__(self, item):
        ShopError.__init__(self, "no %s left" % item)
