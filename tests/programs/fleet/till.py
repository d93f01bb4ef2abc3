import traceback


def charge(amount):
    raise ValueError("no funds for %d" % amount)


def checkout():
    charge(3)


try:
    checkout()
except ValueError:
    traceback.print_exc()
