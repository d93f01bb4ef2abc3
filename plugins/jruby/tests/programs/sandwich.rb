# Ruby calls Java, which calls Ruby, which calls Java, which fails.
require 'java'

def price(text)
  Java::Till.price(text)
end

def checkout(items)
  items.each do |item|
    Java::Till.ring(item) { |text| price(text) }
  end
end

def by_price(items)
  java.util.Collections.sort(java.util.ArrayList.new(items)) { |item, _| price(item) }
end

checkout(['free']) rescue nil
by_price(%w[gratis gratis]) rescue nil
