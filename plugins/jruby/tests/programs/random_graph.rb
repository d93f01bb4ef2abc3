# Writes a program of methods that call one another in many ways, and follows random paths through
# it. The argument is the seed. Under a low JIT threshold its methods compile as it goes.
require 'java'
require_relative 'oracle'

METHODS = 40
PATHS = 150

random = Random.new(Integer(ARGV.fetch(0)))

WAYS = [
  'CALL',
  '[1].each { CALL }',
  "[1].map do\n  CALL\nend",
  '1.times { [2].each_with_index { CALL } }',
  '{ a: 1 }.each_pair { CALL }',
  '-> { CALL }.call',
  'around { CALL }',
  'catch(:never) { CALL }',
  "begin\n  CALL\nensure\n  path.size\nend",
  "eval('CALL', binding, 'inline.rb', 3)",
  'instance_exec { CALL }',
  'java.util.Optional.of(1).ifPresent { CALL }',
  'ghost(path)',
  'nickname(path)'
].freeze

source = (0...METHODS).map do |n|
  body = WAYS.sample(random: random).sub('CALL', 'onward(path)')
  "def step#{n}#{['', '?', '!'][n % 3]}(path, extra = nil)\n#{"\n" * random.rand(3)}#{body}\nend\n"
end

class Graph
  def onward(path)
    path.size == 1 ? probe(path.first) : send(path.pop, path)
  end
  alias nickname onward

  def around
    yield
  end

  def method_missing(_name, path)
    onward(path)
  end
end

File.write('graph.rb', "class Graph\n#{source.join}end\n")
load './graph.rb'

steps = Graph.instance_methods(false).grep(/\Astep/).sort
PATHS.times do |n|
  # The square makes some steps hot and leaves others cold.
  path = Array.new(1 + random.rand(12)) { steps[(random.rand**2 * METHODS).floor] }
  Graph.new.onward(["path #{n}", *path])
end
