"""Goes on after failures that leave dead frames in Jython's stack.

`f_back` is wrong from then on, so each report has the traceback alone, from a thread's first call.
"""
import sys
import thread
import threading

from oracle import fail, report, traceback_of


def forever():
    forever()


def overflow():
    try:
        forever()
    except RuntimeError:
        pass


def in_the_same_call(label):
    overflow()
    overflow()
    fail(label)


def in_the_same_function(label, depth=0):
    if depth != 30:
        return in_the_same_function(label, depth + 1)
    try:
        in_the_same_function(label, depth + 1)
    except RuntimeError:
        fail(label)


def at_the_limit(_):
    forever()


def after_a_failed_trace(label):
    sys.settrace(lambda *_: 1 // 0)
    try:
        forever()
    except ZeroDivisionError:
        sys.settrace(None)
    fail(label)


def run(case, done):
    try:
        case(case.__name__)
    except Exception as error:
        report(case.__name__, error, traceback_of(sys.exc_info()[2]))
    done.set()


sys.setrecursionlimit(60)
for case in [in_the_same_call, in_the_same_function, after_a_failed_trace, at_the_limit]:
    done = threading.Event()
    thread.start_new_thread(run, (case, done))
    done.wait()
