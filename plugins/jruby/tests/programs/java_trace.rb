# Calls Java, which prints the trace of an exception.
require 'java'

def price(text)
  Java::Parser.parse(text)
end

['x'].each do |text|
  price(text)
end
