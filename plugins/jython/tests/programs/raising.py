# -*- coding: utf-8 -*-
"""Raises each exception once, however often it is passed on. A label that starts with `computed`
has a message that only Python code could give."""
import abc
import contextlib
import struct  # noqa: F401 (the statements use it)
import sys  # noqa: F401

from java.lang import IllegalStateException, Integer

import errors
from oracle import attempt


class Foo(Exception):
    pass


class Abstract(LookupError):
    __metaclass__ = abc.ABCMeta


class Talkative(Exception):
    def __str__(self):
        return "made up"


class Disk(IOError):
    pass


class Ancient:
    pass


class Old(Ancient):
    pass


class Older(Old, errors.Retryable):
    pass


class Rejected(IllegalStateException):
    pass


class Countdown(object):
    def __iter__(self):
        return self

    def next(self):
        raise StopIteration


class Guard(object):
    def __enter__(self):
        pass

    def __exit__(self, *_):
        pass


@contextlib.contextmanager
def managed():
    yield


def pair(a, b):
    pass


def raise_again(action):
    try:
        action()
    except Exception:
        raise


def through_with(action):
    with Guard(), managed():
        try:
            action()
        finally:
            pass


def run(statement):
    return lambda: eval(compile(statement, "statement", "exec"))


def quietly():
    for _ in Countdown():
        pass
    list(Countdown()), next(iter([]), None), next(Countdown(), None)
    generator = (n for n in [1, 2])
    next(generator)
    generator.close()
    "{item}".format(item=u"\xe9".encode("ascii", "xmlcharrefreplace"))
    with managed():
        Foo("made but not raised")


def from_java():
    for action in [lambda: Integer.parseInt("x"), run("raise Rejected('in Java too')")]:
        try:
            raise_again(action)
        except:  # noqa: E722 (Java's exceptions have no Python base)
            pass


for statement in [
    "{}['milk']", "{}[u'caf\\xe9 \\u20ac \\U0001f95b']", "{}['it\\'s\\n']", "{}[7]", "{}[-2 ** 70]",
    "{}[1, 'a']", "{}[True,]", "set().pop()", "[][0]", "1 // 0", "int('x')", "None.price", "absent",
    "pair(1)", "1 + ''", "import absent", "open('absent.txt')",
    "assert 0, 'too dear'", "assert 0",
    "'\\xff'.decode('ascii')", "u'\\u20ac'.encode('ascii')", "u'\\xe9\\xe9'.encode('ascii')",
    "struct.pack('i')", "eval('1 +')", "exec 'if 1:\\n    a\\n  b'", "sys.exit(3)",
    "__import__('array').array('i').append('x')",
    "raise Foo('x')", "raise Foo", "raise Foo, 'comma'", "raise Foo, (1, None)", "raise Foo(5L)",
    "raise Foo('a', (u'b', 2))", "raise Foo('caf\\xc3\\xa9')", "raise Foo(u'\\u20ac')",
    "raise KeyError('k')", "raise KeyError((1, 2))", "raise Abstract('meta')",
    "raise errors.SoldOut('milk')", "raise Disk(28, 'full')", "raise Disk, (2, 'gone', 'a.txt')",
    "raise OSError('plain')", "raise SyntaxError('odd', ('a/b.py', 3, 1, ''))",
    "raise Exception('base')", "raise Exception, Foo('subclass')", "raise Exception('base again')",
]:
    attempt(statement, run(statement))

for statement in [
    "raise Talkative('x')", "raise errors.SoldOut, 'tea'", "raise Foo([1])", "{}[Old()]",
    "raise Foo, KeyError('other class')", "raise Old", "raise Older()", "raise Ancient, Old()",
]:
    attempt("computed: " + statement, run(statement))

for statement in ["{}['again']", "raise Foo('again')"]:
    attempt("raise: " + statement, raise_again, lambda: raise_again(run(statement)))
    for passing_on in ["raise e", "raise type(e), e", "raise type(e), e, sys.exc_info()[2]"]:
        source = "try: %s\nexcept Exception as e: %s" % (statement, passing_on)
        attempt("passed on: " + passing_on, run(source))
    attempt("passed on: with", through_with, run(statement))

replacing = "try: {}['first']\nexcept KeyError: raise Foo, 'second', sys.exc_info()[2]"
attempt("replaced", run(replacing))
quietly()
from_java()
