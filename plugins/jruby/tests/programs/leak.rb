# frozen_string_literal: true

# Keeps 1 in 200 of the objects that it makes, and prints how many those are.
module Shop
  class Entry
    def initialize(number)
      @number = number
    end
  end

  class Audit < Entry; end
  class Receipt < Entry; end
end

KEPT = [] # rubocop:disable Style/MutableConstant
RECENT = Array.new(16)

def audit(number)
  Shop::Audit.new(number)
end

def receipt(number)
  Shop::Receipt.new(number)
end

Integer(ARGV[0]).times do |number|
  entry = number.even? ? audit(number) : receipt(number)
  RECENT[number & 15] = entry
  KEPT << entry if (number % 200).zero?
end
sleep 1
puts "kept #{KEPT.size}"
