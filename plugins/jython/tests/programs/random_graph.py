"""Writes functions that call each other in many ways, and follows random paths through them."""
import random
import sys

from java.util import Optional

from oracle import probe

FUNCTIONS, PATHS = 30, 100
CALLS = [
    "return NEXT(path)",
    "return (lambda: NEXT(path))()",
    "return list(NEXT(path) for _ in [0])",
    "return map(NEXT, [path])",
    "return eval('NEXT(path)')",
    "return Optional.empty().orElseGet(lambda: NEXT(path))",
    "def steps(): yield 0; yield NEXT(path)\nreturn list(steps())",
    "class Body: NEXT(path)",
    "class Lazy(object): value = property(lambda _: NEXT(path))\nreturn Lazy().value",
    "try: {}[0]\nexcept KeyError: NEXT(path)",
    "try: pass\nfinally: NEXT(path)",
]

dice = random.Random(int(sys.argv[1]))


def source_of(number):
    lines = ["def step%d(path):" % number, "  turn = path.pop()", "  if not path: probe(turn)"]
    for turn in range(3):
        call = dice.choice(CALLS).replace("NEXT", "step%d" % dice.randrange(FUNCTIONS))
        lines += ["  elif turn == %d:" % turn] + ["    " + line for line in call.split("\n")]
        lines += [""] * dice.randrange(3)
    return "\n".join(lines) + "\n"


graph = {"probe": probe, "Optional": Optional}
for part in range(3):
    source = "".join(source_of(number) for number in range(part, FUNCTIONS, 3))
    eval(compile(source, "graph%d.py" % part, "exec"), graph)
for number in range(PATHS):
    turns = [dice.randrange(3) for _ in range(dice.randrange(1, 40))]
    graph["step%d" % dice.randrange(FUNCTIONS)](["path %d" % number] + turns)
