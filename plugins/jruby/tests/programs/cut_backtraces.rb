# Prints the backtraces of exceptions of several classes, all raised at one place.
class Retry < StandardError; end
class Later < Retry; end
class Kept < Retry; end

def inner(error)
  [error].each { |it| raise it }
end

def outer(depth, error)
  depth.zero? ? inner(error) : outer(depth - 1, error)
end

def show(error)
  outer(3, error)
rescue StandardError => e
  "#{e.class}|#{e.backtrace.join('|')}"
end

[Retry, Later, Kept, Errno::EAGAIN, ArgumentError].each { |error| puts Array.new(30) { show(error) }.last }
show(Retry)
puts "caller|#{caller(0).join('|')}"
