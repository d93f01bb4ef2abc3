"""A whole Python stack, 30 calls deep: Jython's own `extract_stack` beside a capture."""
import random  # noqa: F401 (the steps use it)
import traceback

import Probe
import Rounds
from java.lang import System

STEPS = []
for index in range(256):
    source = "def step%d(depth, work):\n"
    source += "    return STEPS[random.randrange(256)](depth - 1, work) if depth else work()"
    exec(compile("\n" * 2 * index + source % index, "steps.py", "exec"))
    STEPS.append(globals()["step%d" % index])


def same(depth, work):
    return same(depth - 1, work) if depth else work()


def own():
    start = Rounds.now()
    for _ in range(50):
        traceback.extract_stack()
    return (Rounds.now() - start) / 50.0


def captured():
    start = Rounds.now()
    Probe.make(4000)
    return (Rounds.now() - start) / 4000.0


def own_when_cold():
    Probe.chill()
    start = System.nanoTime()
    traceback.extract_stack()
    return System.nanoTime() - start


def varied(times, work):
    return float(sorted([STEPS[0](25, work) for _ in range(times)])[times // 2])


rounds = Rounds()
for side in ("hot-own", "hot-own-again"):
    rounds.add(side, lambda: same(26, own))
rounds.add("cold-own", lambda: varied(11, own_when_cold))
rounds.addCaptures("hot-captured", 4000, lambda: same(26, captured))
rounds.addCaptures("cold-captured", 201, lambda: varied(201, Probe.makeWhenCold))
rounds.run(15, 21)
