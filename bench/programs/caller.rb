# A whole Ruby stack, 30 calls deep: JRuby's own `caller` beside a capture.
require 'java'

Rounds = Java::Rounds

def first(depth, &work)
  depth.zero? ? yield : second(depth - 1, &work)
end

def second(depth, &work)
  depth.zero? ? yield : third(depth - 1, &work)
end

def third(depth, &work)
  depth.zero? ? yield : first(depth - 1, &work)
end

def own(times)
  first(25) do
    start = Rounds.now
    count = 0
    count += 1 while count < times && caller(0)
    (Rounds.now - start).fdiv(times)
  end
end

# The agent's worker transforms, encodes and writes, and all of that counts.
def captured(times)
  first(25) do
    worker = Rounds.worker_when_idle
    start = Rounds.now
    Java::Probe.make(times)
    took = Rounds.now - start
    (took + Rounds.worker_when_idle - worker).fdiv(times)
  end
end

20_000.times { first(25) { nil } }
rounds = Rounds.new
rounds.add('caller') { own(200) }.add('caller-again') { own(200) }.add('captured') { captured(2000) }
rounds.run(30, 40)
