"""Makes an exception on each of many random paths, and prints Python's own stack for it."""
import random
import sys

from java.lang import IllegalStateException, System

random.seed(1)


def lines():
    frame = sys._getframe(1)
    while frame:
        yield str(frame.f_lineno)
        frame = frame.f_back


def leaf():
    IllegalStateException() and sys.stdout.write(" ".join(list(lines())) + "\n")


def plain(depth):
    go(depth - 1)


def through_a_builtin(depth):
    map(go, [depth - 1])


def go(depth):
    choice = random.randrange(3)
    if not depth:
        leaf()
    elif choice == 0:
        plain(depth)
    elif choice == 1:
        through_a_builtin(depth)
    else:
        plain(depth)


for turn in range(int(System.getProperty("turns"))):
    go(2 + random.randrange(24))
    if turn % 500 == 250:
        System.gc()
