# One Ruby frame from 30 calls deep, in three ways, and `raise` and `caller` with and without `trace`.
# The argument is stackglot.rb.
module Kernel
  alias own_caller caller
end
require ARGV.fetch(0)
raise 'stackglot.rb is not serving' unless method(:caller).source_location

Rounds = Java::Rounds
Guest = Java::Guest
DEPTH = 27
STEPS = Array.new(256) { |index| :"step#{index}" }
RANDOM = Random.new(1)

def same(depth, &work)
  depth.zero? ? yield : same(depth - 1, &work)
end

STEPS.each_with_index do |name, index|
  Object.class_eval(<<~RUBY, __FILE__, 1000 + 3 * index)
    def #{name}(depth, &work)
      depth.zero? ? yield : send(STEPS[RANDOM.rand(STEPS.size)], depth - 1, &work)
    end
  RUBY
end

class Retry < StandardError; end

def refused(error)
  raise error
rescue StandardError
  nil
end

# Each side has methods of its own, so that none pays for another's call sites.
{ own: 'own_caller(1, 1)', served: 'caller(1, 1)', whole: 'own_caller', raising: 'refused(ArgumentError)',
  retrying: 'refused(Retry)' }.each do |name, code|
  Object.class_eval(<<~RUBY, __FILE__, __LINE__ + 1)
    def hot_#{name}(times)
      same(DEPTH) do
        start = Rounds.now
        count = 0
        (#{code}; count += 1) while count < times
        (Rounds.now - start).fdiv(times)
      end
    end

    def cold_#{name}(chill)
      step0(DEPTH) do
        Java::Probe.chill if chill
        start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
        #{code}
        Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
      end
    end
  RUBY
end

def hot_nearest(times)
  same(DEPTH) { Guest.nearest(times) }
end

def cold_nearest(chill)
  step0(DEPTH) { chill ? Guest.nearest_when_cold : Guest.nearest(1) }
end

def median(name)
  Array.new(41) { send(name, true) }.sort[20].to_f
end

# The side, and how many calls make one sample. The agent's hooks are on for those that end in `-on`.
SIDES = {
  'own' => 300, 'own-again' => 300, 'served' => 1000, 'nearest' => 2000, 'whole' => 100, 'whole-on' => 400,
  'raising' => 100, 'raising-on' => 400, 'retrying' => 100, 'retrying-on' => 2000
}.freeze

rounds = Rounds.new
SIDES.each do |side, times|
  name = side[/\w+/]
  armed = side.end_with?('-on')
  Java::Hook.arm(armed)
  1000.times { send(:"hot_#{name}", 10) }
  3000.times { send(:"cold_#{name}", false) }
  rounds.add("hot-#{side}") { Java::Hook.arm(armed) || send(:"hot_#{name}", times) }
  rounds.add("cold-#{side}") { Java::Hook.arm(armed) || median(:"cold_#{name}") }
end
rounds.run(25, 31)
