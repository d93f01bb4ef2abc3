"""One thread is stuck and one runs. It prints the stuck one's stack, and ends with its input."""
import os
import sys
import traceback

from java.lang import System, Thread
from java.util.concurrent import SynchronousQueue
from java.util.concurrent.locks import LockSupport

stacks = SynchronousQueue()


def report():
    places = reversed(traceback.extract_stack()[:-1])
    stacks.put('\t'.join('%s %s:%d' % (p[2], os.path.basename(p[0]), p[1]) for p in places))


class Till(object):
    def charge(self):
        amount = 1200
        report() or LockSupport.parkNanos(10 ** 15)
        return amount


def serve():
    return [(lambda: Till().charge())() for _ in range(1)]


def ping(depth):
    if depth > 0:
        pong(depth - 1)


def pong(depth):
    if depth > 0:
        ping(depth - 1)


def spin():
    depth = 0
    while True:
        depth = (depth + 7) % 40
        ping(depth)


def start(work, name):
    thread = Thread(work, name)
    thread.setDaemon(True)
    thread.start()
    return thread


stuck = start(serve, 'stuck')
stack = stacks.take()
while stuck.getState() != Thread.State.TIMED_WAITING:
    Thread.sleep(5)
start(spin, 'running')
System.out.println(stack)
sys.stdin.read()
System.exit(0)
