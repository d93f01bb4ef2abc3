# -*- coding: utf-8 -*-
"""Prints the `locals()` of each frame at a probe, for the tests to compare with its record."""
import json
import re
import sys


class Probe(Exception):
    pass


class Cart(object):
    def __repr__(self):
        sys.exit("repr was called")


class Old:
    pass


class Count(int):
    pass


def show(value):
    if type(value) in (int, long, float, bool, str, unicode, list, tuple, type(None)):  # noqa: F821
        return repr(value)
    return "<%s object>" % getattr(value, "__class__", type(value)).__name__


def report(frame):
    frames = []
    while frame is not None:
        is_function = frame.f_code.co_name not in ("<module>", "Body")
        variables = frame.f_locals.items() if is_function else []
        frames.append({name: show(value) for name, value in variables if re.match(r"\w+$", name)})
        frame = frame.f_back
    print("LOCALS " + json.dumps(frames))


def probe():
    try:
        raise Probe()
    except Probe:
        report(sys._getframe())


def kinds(number, text="it's\n\xff", *rest, **options):
    big, real, huge, tiny, yes, nothing = -2 ** 70, 0.1, 1e22, 2.5e-7, True, None
    name, items, one, empty = u"voilà", [1, "a", None, 2.0], (1,), []
    cart, old, count, squares = Cart(), Old(), Count(3), [n * n for n in (1, 2)]
    gone = 1
    del gone
    probe()
    later = 2
    return locals()


def recurse(depth):
    twice = depth * 2
    recurse(depth - 1) if depth else probe()
    return twice


def outer(shared, plain):
    shared += 1
    cell = "cell"

    def inner(own):
        probe()
        return shared, cell, unset

    class Body:
        cell = "the class's"
        probe()

        def method(self):
            return cell

    try:
        inner(5)
    except NameError:
        unset = 1


def generate(limit):
    for step in range(limit):
        yield step
        probe()


def endless(depth):
    endless(depth + 1)


def after_dead_frames(depth):
    if depth:
        return after_dead_frames(depth - 1)
    sys.setrecursionlimit(40)
    try:
        endless(0)
    except RuntimeError:
        raise Probe("after dead frames")


def limits(password):
    text, items, nested = "x" * 300, range(9), [[1], Cart()]
    raise Probe(len(text), items, len(nested))


kinds(7, "it's\n\xff", 8, 9, key=1)
recurse(3)
outer(1, 2)
list(total for total in generate(2))
(lambda first, second: probe())(1, "two")
for action in limits, after_dead_frames:
    try:
        action(2)
    except Probe:
        pass
