# A whole Ruby stack, 30 calls deep: JRuby's own `caller` beside a capture.
require 'java'

Rounds = Java::Rounds
Probe = Java::Probe
STEPS = Array.new(256) { |index| :"step#{index}" }
RANDOM = Random.new(1)

def first(depth, &work)
  depth.zero? ? yield : second(depth - 1, &work)
end

def second(depth, &work)
  depth.zero? ? yield : third(depth - 1, &work)
end

def third(depth, &work)
  depth.zero? ? yield : first(depth - 1, &work)
end

# From a file, since JRuby never compiles a string ahead of time.
File.write('steps.rb', STEPS.map { |name| <<~RUBY }.join)
  def #{name}(depth, &work)
    depth.zero? ? yield : send(STEPS[RANDOM.rand(STEPS.size)], depth - 1, &work)
  end
RUBY
load './steps.rb'

def own(times)
  first(25) do
    start = Rounds.now
    count = 0
    count += 1 while count < times && caller(0)
    (Rounds.now - start).fdiv(times)
  end
end

def captured(times)
  first(25) do
    start = Rounds.now
    Probe.make(times)
    (Rounds.now - start).fdiv(times)
  end
end

def own_when_cold
  Probe.chill
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  caller(0)
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
end

def varied(times, &work)
  Array.new(times) { step0(23, &work) }.sort[times / 2].to_f
end

20_000.times { first(25) { step0(23) { nil } } }
rounds = Rounds.new
%w[own own-again].each { |side| rounds.add("hot-#{side}") { own(200) } }
rounds.add('cold-own') { varied(41) { own_when_cold } }
rounds.add_captures('hot-captured', 4000) { captured(4000) }
rounds.add_captures('cold-captured', 201) { varied(201) { Probe.make_when_cold } }
rounds.run(15, 21)
