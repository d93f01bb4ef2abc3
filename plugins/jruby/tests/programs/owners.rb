# frozen_string_literal: true

# Each place raises, cold and then hot, with what Ruby itself says is its method's class.
def tell(owner)
  raise ArgumentError, owner.singleton_class? ? "#{owner.inspect[8..-2]}." : "#{owner}#"
rescue ArgumentError
  nil
end

module Shop
  module Priced
    def price
      tell(method(__method__).owner)
    end
  end

  class Cart
    include Priced

    def call
      tell(method(__method__).owner)
      Till.new.call
    end

    def self.call
      tell(method(__method__).owner)
    end

    class << self
      def build
        [1].each { [2].each { tell(method(:build).owner) } }
      end
    end
  end
end

class Shop::Till # rubocop:disable Style/ClassAndModuleChildren
  def call
    [1].each { tell(method(:call).owner) }
    self << 1
  end

  def <<(_other)
    [1].each { tell(method(:<<).owner) }
  end
end

# Only the running code knows this one's class.
Point = Struct.new(:x) do
  def call
    tell(method(__method__).owner)
  end
end

60.times do
  [Shop::Cart.new, Shop::Cart, Point.new].each(&:call)
  Shop::Cart.new.price
  Shop::Cart.build
end
