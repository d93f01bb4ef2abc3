# One Ruby frame from 30 calls deep, in three ways, and a `raise` with and without `trace = "none"`.
# The argument is stackglot.rb.
module Kernel
  alias own_caller caller
end
require ARGV.fetch(0)
interpreted = ENV_JAVA['jruby.compile.mode'] == 'OFF'
raise 'stackglot.rb is not serving' unless interpreted || method(:caller).source_location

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

def refused
  raise ArgumentError
rescue ArgumentError
  nil
end

# Each side has methods of its own, so that none pays for another's call sites.
{ own: 'own_caller(1, 1)', served: 'caller(1, 1)', raising: 'refused' }.each do |name, code|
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
        Guest.chill if chill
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

Java::Hook.arm(false)
%i[hot_own hot_served hot_raising hot_nearest].each { |name| 1000.times { send(name, 10) } }
%i[cold_own cold_served cold_raising cold_nearest].each { |name| 5000.times { send(name, false) } }

rounds = Rounds.new
{ 'own' => 500, 'own-again' => 500, 'served' => 2000, 'nearest' => 2000, 'raising' => 100, 'raising-none' => 100 }
  .each do |side, times|
    name = side[/\w+/]
    armed = side.end_with?('-none')
    rounds.add("hot-#{side}") { Java::Hook.arm(armed) || send(:"hot_#{name}", times) }
    rounds.add("cold-#{side}") { Java::Hook.arm(armed) || median(:"cold_#{name}") }
  end
rounds.run(25, 31)
