# encoding: utf-8
# Every way that Ruby has of making a frame. Each probe has a label of its own.
require 'java'
require_relative 'oracle'

probe 'top level'
[1].each { probe 'block at top level' }

module Shop
  probe 'module body'
  [1].each { probe 'block in module body' }

  class Cart
    probe 'class body'
    [1].each { probe 'block in class body' }

    class << self
      probe 'singleton class body'
      [1].each { probe 'block in singleton class body' }

      def build
        new(1)
      end
    end

    def initialize(fire = nil)
      probe 'initialize' if fire
    end

    def <=>(_other); self[0] = 1; end
    def []=(_at, _value); self << 1; end
    def <<(_item); self / 2; end
    def /(_by); -self; end
    def -@; empty?; end
    def empty?; größe!; end
    def größe!; probe 'operators'; end

    def original(label)
      probe label
      [1].each { probe "block in #{label}" }
    end
    alias renamed original

    define_method(:defined) { probe 'define_method' }

    def method_missing(name, *)
      name == :absent ? probe('method_missing') : super
    end

    def self.const_missing(_name)
      probe 'const_missing'
    end

    def to_s
      probe 'interpolation'
      'cart'
    end

    def optional(first = probe('default argument'), *rest, key: 1, **others); end

    def fixed(first, second)
      probe first
    end

    def price
      probe 'super'
    end
  end

  module Discount
    def price
      super
    end
  end

  class SaleCart < Cart
    prepend Discount

    def price
      super()
    end
  end
end

module Loud
  refine String do
    def shout
      probe 'refinement'
    end
  end
end
using Loud

def yielder
  yield
end

def nested_blocks
  yielder do
    [1].map do
      { a: 1 }.each_pair do
        1.times { probe 'nested blocks' }
      end
    end
  end
end

def callables
  -> { probe 'lambda' }.call
  proc { probe 'proc' }.()
  ['method object'].each(&method(:probe))
  send(:probe, 'send')
  Object.new.instance_exec { probe 'instance_exec' }
end

def evals
  eval("\nprobe 'eval'", binding, 'template.txt', 10)
  eval("[1].each { probe 'block in eval' }", binding, 'template.txt', 20)
  Shop::Cart.class_eval("def made\n  probe 'method from eval'\nend", 'generated.rb', 5)
  Shop::Cart.new.made
  Object.new.instance_eval("probe 'instance_eval'", 'inner.rb', 1)
end

def unwinding
  catch(:done) do
    begin
      throw :done
    ensure
      probe 'ensure'
    end
  end
  [1, 2].each { |n| break if n == 1 }
  probe 'after break'
end

def loops
  for _ in 1..1 do
    probe 'for'
  end
  loop do
    probe 'loop'
    break
  end
  1.tap { probe 'tap' }
  1.upto(1) { probe 'upto' }
  [2, 1].sort_by { |n| probe 'sort_by' if n == 1; n }
  'a'.gsub(/a/) { probe 'gsub' }
  (1..3).lazy.map { probe 'lazy' }.first
end

def recurse(depth)
  depth.zero? ? probe('recursion') : recurse(depth - 1)
end

def concurrency
  Thread.new { yielder { probe 'thread' } }.join
  fiber = Fiber.new do
    Fiber.yield
    yielder { probe 'fiber' }
  end
  fiber.resume
  fiber.resume
  Enumerator.new { |out| out << probe('enumerator') }.next
end

class ByValue
  include java.util.Comparator

  def compare(_left, _right)
    probe 'Java interface'
    0
  end
end

class Counting < java.util.AbstractList
  def initialize
    super()
    probe 'constructor of a Java subclass'
  end

  def size
    probe 'Java subclass'
    0
  end
end

def through_java
  java.util.Collections.sort(java.util.ArrayList.new([2, 1]), ByValue.new)
  java.util.Optional.of(1).map { probe 'block as Java lambda' }
  Counting.new.isEmpty
end

# With a low threshold, `hot` is compiled part of the way through, and `cold` never is.
def hot(fire, &block)
  block.call if fire
end

def cold
  hot(true) { probe 'hot and cold' }
end

cart = Shop::Cart.new
Shop::Cart.build
cart <=> cart
cart.original('original')
cart.renamed('alias')
cart.defined
cart.absent
Shop::Cart::Absent
"#{cart}"
cart.optional
cart.fixed(*['splat', 2])
Shop::SaleCart.new.price
'a'.shout
nested_blocks
callables
evals
unwinding
loops
recurse(40)
concurrency
through_java
50.times { hot(false) {} }
hot(true) { cold }
at_exit { probe 'at_exit' }
