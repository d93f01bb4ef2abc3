"""Runs each line of a file, and prints its exception's class and message as Python gives them."""
import sys

for line in open(sys.argv[1]):
    try:
        exec(line, {})
    except Exception as error:
        kind = type(error)
        module = "" if kind.__module__ == "exceptions" else kind.__module__ + "."
        sys.stdout.write("%s%s\x1f%s\x1f\x1e" % (module, kind.__name__, error))
