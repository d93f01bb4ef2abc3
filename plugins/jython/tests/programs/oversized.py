"""Imports a function that is too large for a JVM method.

Jython interprets such a function from CPython's bytecode. This assembles that itself.
"""
import struct

from oracle import probe

FILLER = 6000
SOURCE = (
    "def huge(first, second):\n    first()\n"
    + "    first, second\n" * FILLER
    + "\n" * 300
    + "    second()\n    raise first\n    return None\n"
)
POP_TOP, RETURN_VALUE = "\x01", "S"
LOAD_CONST, BUILD_TUPLE, LOAD_FAST, RAISE_VARARGS, CALL_FUNCTION = 100, 102, 124, 130, 131


def op(code, argument):
    return struct.pack("<BH", code, argument)


def marshal_text(text):
    return "s" + struct.pack("<i", len(text)) + text


def marshal_tuple(items):
    return "(" + struct.pack("<i", len(items)) + "".join(items)


def marshal_code(name, arguments, constants, statements):
    """Each statement is how many lines follow the one before, and its bytecode."""
    table, size = "", 0
    for lines, code in statements:
        while lines:
            step = min(lines, 255)
            table, size, lines = table + chr(size) + chr(step), 0, lines - step
        size = len(code)
    empty = marshal_tuple([])
    return "".join([
        "c", struct.pack("<4i", len(arguments), len(arguments), 2, 0x43),
        marshal_text("".join(code for _, code in statements)), marshal_tuple(constants), empty,
        marshal_tuple(map(marshal_text, arguments)), empty, empty,
        marshal_text("big.py"), marshal_text(name), struct.pack("<i", 1), marshal_text(table),
    ])


def call(variable):
    return op(LOAD_FAST, variable) + op(CALL_FUNCTION, 0) + POP_TOP


filler = op(LOAD_FAST, 0) + op(LOAD_FAST, 1) + op(BUILD_TUPLE, 2) + POP_TOP
raising = op(LOAD_FAST, 0) + op(RAISE_VARARGS, 1)
ending = [(301, call(1)), (1, raising), (1, op(LOAD_CONST, 0) + RETURN_VALUE)]
statements = [(1, call(0))] + [(1, filler)] * FILLER + ending
huge = marshal_code("huge", ["first", "second"], ["N"], statements)
with open("big.py", "w") as source:
    source.write(SOURCE)
with open("big.pyc", "wb") as compiled:
    compiled.write("\x03\xf3\r\n\0\0\0\0" + marshal_code("<module>", [], [huge], []))

big = __import__("big")
try:
    big.huge(
        lambda: probe("oversized, early"),
        lambda: big.huge(BufferError, lambda: probe("oversized, late")),
    )
except BufferError:
    pass
