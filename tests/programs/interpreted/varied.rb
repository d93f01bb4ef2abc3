# Makes an exception on each of many random paths, and prints Ruby's own stack for it.
require 'java'

RANDOM = Random.new(1)

def leaf
  Java::JavaLang::IllegalStateException.new && puts(caller_locations(0).map(&:lineno).join(' '))
end

def plain(depth)
  go(depth - 1)
end

def through_a_block(depth)
  [depth].each do |left|
    go(left - 1)
  end
end

def go(depth)
  return leaf if depth.zero?

  case RANDOM.rand(3)
  when 0 then plain(depth)
  when 1 then through_a_block(depth)
  else plain(depth)
  end
end

Java::JavaLang::Integer.get_integer('turns').times do |turn|
  go(2 + RANDOM.rand(24))
  Java::JavaLang::System.gc if turn % 500 == 250
end
