# Prints what each frame's `binding` holds at a probe, for the tests to compare with its record.
# Every frame passes on its own binding, which is read after the capture.
class Probe < StandardError; end

class Cart
  def inspect
    abort 'inspect was called'
  end
end

$bindings = []

def show(value)
  case value
  when Cart, Hash, Proc then "#<#{value.class}>"
  else value.inspect
  end
end

# Enters a frame. A block lists its own variables, since its binding has the outer ones too.
def enter(scope, names = scope.local_variables)
  $bindings.unshift([caller_locations(1, 1)[0].lineno, scope, names])
end

def probe(label)
  raise Probe, label
rescue Probe
  $bindings.each do |line, scope, names|
    puts ['LOCALS', line, *names.flat_map { |name| [name, show(scope.local_variable_get(name))] }].join("\t")
  end.clear
  puts 'DONE'
end

def arrays(one, two, many, empty, grown, shifted)
  grown << :b
  shifted.shift
  enter(binding); probe('arrays')
end

def kinds(number, text = "a \"b\"\n\#{c} voilà", *rest, key: :sym, &block)
  real, huge, yes, no, nothing, cart, table = 0.1, 1e22, true, false, nil, Cart.new, { a: 1 }
  big, odd, part, größe = -2**40, :'a b', text[2, 3], 1
  enter(binding); probe('kinds')
  _later = 2
end

def recurse(depth)
  twice = depth * 2
  enter(binding); depth.zero? ? probe('recursion') : recurse(depth - 1)
end

def blocks(total)
  enter(binding); [5].each do |item|
    total += item
    own = 'own'
    enter(binding, %i[item own]); Till.new.ring(item)
  end
end

def loops(limit)
  enter(binding); for step in [limit] do enter(binding, []); probe('for') end
end

class Till
  def original(price)
    enter(binding); defined(price + 1)
  end
  alias ring original

  define_method(:defined) do |sum|
    enter(binding, [:sum]); instance_eval { |_; inner| inner = 4; enter(binding, %i[_ inner]); probe('blocks') } if sum
  end

  def inspect
    '#<Till>'
  end
end

def limits(password, text, items)
  raise Probe, 'limits'
end

def pair(first, second); end

# Once hot, the outer calls are still interpreted while the inner ones are optimised.
def warm(depth)
  return (raise Probe, 'warm' rescue nil) if depth.zero?

  [depth].each { |left| warm(left - 1) }
end

arrays([1], ['a', nil], [1, 2.5, :c, 'd'], [], [:a], [1, 2, 3, 4])
kinds(7) { nil }
recurse(3)
blocks(1)
loops(3)
module Shop
  tax = 20
  enter(binding); class Shelf
    size = 3
    enter(binding); probe('bodies')
  end
end
_top = 'level'
(limits('secret', 'x' * 300, [*0..8]) rescue nil)
(pair(1) rescue nil)
warm(20)
