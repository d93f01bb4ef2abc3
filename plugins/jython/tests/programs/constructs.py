# -*- coding: utf-8 -*-
"""A probe inside each way in which Python code can be run."""
import collections
import contextlib
import functools
import re
import sys
import thread
import threading

from java.lang import Runnable, Thread
from java.util import ArrayList, Collections, Comparator, Optional
from java.util.concurrent import Callable, Executors

from oracle import probe

probe("imported module")


def f():
    probe("a function that is named as lambdas are")


def lines(early):
    if early:
        probe("first line")
    for turn in range(2):
        probe("turn %d" % turn)
    total = (1 +
             (probe("continued line") or 2))
    try:
        raise ValueError(total)
    except ValueError:
        probe("except")
    finally:
        probe("finally")


def recurse(depth):
    if depth == 0:
        probe("deep recursion")
    elif depth % 2:
        recurse(depth - 1)
    else:
        recurse(depth - 1)


class Tracked(type):
    def __new__(cls, name, bases, namespace):
        probe("metaclass")
        return type.__new__(cls, name, bases, namespace)


class Cart(object):
    __metaclass__ = Tracked
    probe("class body")

    class Entry:
        probe("nested class body")

        def __getitem__(self, index):
            probe("old-style operator")

    def __init__(self, size=probe("default argument")):
        probe("constructor")

    @property
    def total(self):
        probe("property")

    def __getattr__(self, name):
        probe("missing attribute")

    def __radd__(self, other):
        probe("reflected operator")

    @classmethod
    def make(cls):
        return cls()


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords)
    return wrapper


@logged
@logged
def decorated(label):
    probe(label)


def numbers():
    probe("generator before its first yield")
    try:
        probe((yield 1))
        yield 2
    except KeyError:
        probe("generator that is thrown into")
        yield 3
    finally:
        probe("generator that is closed")


def resume_elsewhere(generator):
    generator.send("generator with a new caller")


def generators():
    generator = numbers()
    next(generator)
    resume_elsewhere(generator)
    generator.throw(KeyError("thrown"))
    generator.close()
    inner = (probe("generator expression") for _ in [1])
    list(x for x in inner)
    {probe("set comprehension") for _ in [1]}
    {1: probe("dict comprehension") for _ in [1]}
    [probe("list comprehension") for _ in [1]]


@contextlib.contextmanager
def managed():
    probe("entering")
    yield
    probe("leaving")


def dynamic_code():
    exec("def made():\n\n    probe('exec')\nmade()", {"probe": probe})
    eval("(lambda: probe('eval'))()")
    eval(compile("\n" * 70000 + "probe('line 70001')", "far away.txt", "exec"))
    eval(compile("probe('file name')", u"café/menu.py".encode("utf-8"), "exec"))


def called_by_builtins():
    sorted([1], key=lambda _: probe("sort key"))
    sorted([1, 2], cmp=lambda a, b: probe("comparison") or 0)
    map(functools.partial(decorated), ["map and partial"])
    re.sub("x", lambda _: probe("substitution") or "", "x")
    collections.defaultdict(lambda: probe("default factory"))[1]


class ByValue(Comparator):
    def compare(self, a, b):
        probe("Java interface")
        return a - b


class Job(Runnable, Callable):
    def run(self):
        probe("Java thread")

    def call(self):
        probe("executor")


class Basket(ArrayList):
    def isEmpty(self):
        probe("overridden Java method")
        return ArrayList.isEmpty(self)


def called_by_java():
    Collections.sort(ArrayList([2, 1]), ByValue())
    Optional.empty().orElseGet(lambda: probe("function as a Java interface"))
    Collections.unmodifiableList(Basket()).isEmpty()


def threads():
    for worker in [threading.Thread(target=probe, args=["thread"]), Thread(Job())]:
        worker.start()
        worker.join()
    done = threading.Event()
    thread.start_new_thread(lambda: probe("bare thread") or done.set(), ())
    done.wait()
    executor = Executors.newSingleThreadExecutor()
    executor.invokeAll([Job()])
    executor.shutdown()


def traced():
    return 1


def trace(frame, event, _):
    if frame.f_code.co_name == "traced":
        probe("trace function: " + event)
        return trace


f()
lines(True)
recurse(400)
cart = Cart.make()
cart.total, cart.absent, 1 + cart, Cart.Entry()[0]
decorated("decorators")
(lambda: (lambda: probe("lambdas"))())()
generators()
with managed():
    probe("with")
dynamic_code()
called_by_builtins()
called_by_java()
threads()
sys.settrace(trace)
traced()
sys.settrace(None)
