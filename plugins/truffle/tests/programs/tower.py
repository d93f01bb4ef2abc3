"""Python calls Espresso, which calls JavaScript, which calls Python."""

import sys
import traceback

host, guest, script = (globals()[name] for name in ("host", "guest", "script"))


class OutOfStock(LookupError):
    pass


class Till:
    def price(self, count, name):
        ratio, nothing = 1.5, None
        host.pause()
        raise OutOfStock("no " + name + str((count, ratio, nothing))[:0])


def orders(limit):
    for index in range(limit):
        back = script(lambda count: Till().price(count + index, "tea"))
        yield guest.relay(2, "tea", host.operator(back))


def descend(depth, seed):
    seed = (seed * 75 + 74) % 65537
    if depth == 0:
        return 1 // depth
    if seed % 3 == 0:
        return descend(depth - 1,
                       seed)
    if seed % 3 == 1:
        return sum(descend(depth - 1, seed) for _ in "x")
    return sorted([seed], key=lambda it: descend(depth - 1, it))


def show_trace():
    frames = reversed(traceback.extract_tb(sys.exc_info()[2]))
    places = [(it.name, it.filename.split("/")[-1], it.lineno) for it in frames]
    print("trace", *("%s (%s:%d)" % it for it in places), sep="\t", flush=True)


try:
    list(orders(1))
except BaseException as error:
    print(repr(error), file=sys.stderr)
for seed in range(10):
    try:
        descend(50, seed)
    except ZeroDivisionError:
        show_trace()
    guest.fail(seed)
