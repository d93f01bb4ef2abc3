"""Prints what Python itself says of an exception, for the tests to compare with its record."""
import json
import sys


class Probe(Exception):
    pass


def place(frame, line):
    return "%s %s:%d" % (frame.f_code.co_name, frame.f_code.co_filename, line)


def callers(frame):
    while frame is not None:
        yield place(frame, frame.f_lineno)
        frame = frame.f_back


def traceback_of(link):
    places = []
    while link is not None:
        places.insert(0, place(link.tb_frame, link.tb_lineno))
        link = link.tb_next
    return places


def report(label, error, stack):
    try:
        message = str(error).decode("utf-8")
    except UnicodeError:
        message = u"%s" % error
    name = error.__class__.__name__
    fields = {"label": label, "class": name, "message": message, "stack": stack}
    sys.stdout.write("PYTHON %s\n" % json.dumps(fields))


def attempt(label, action, *arguments):
    """Reports what the action raises, with its traceback and the callers of this function."""
    try:
        action(*arguments)
    except:  # noqa: E722 (old-style classes have no common base)
        _, error, link = sys.exc_info()
        report(label, error, traceback_of(link) + list(callers(sys._getframe(1))))
    else:
        sys.exit("%s raised nothing" % label)


def fail(label):
    raise Probe(label)


def probe(label):
    attempt(label, fail, label)
