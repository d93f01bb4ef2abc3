"""Spends 60, 30 and 10 percent of its time in three functions."""
import Pace


def step(state):
    return (state * 31 + 7) % 1009


def spin(units):
    state = 1
    while units > 0:
        state = step(state)
        units -= 1


def sixty(units):
    spin(6 * units)


def thirty(units):
    spin(3 * units)


def ten(units):
    spin(units)


def rounds(pace):
    for units in iter(pace.next, 0):
        sixty(units)
        thirty(units)
        ten(units)


def steady():
    rounds(Pace.steady())


def bursts():
    rounds(Pace.bursts())


steady()
bursts()
