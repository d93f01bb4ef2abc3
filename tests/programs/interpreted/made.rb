# Two classes have a method of one name at one line. The exception's message is the class of the one that runs.
require 'java'

FRUIT = %w[Apple Pear].map do |name|
  eval("class #{name}\n  def fall = Java::JavaLang::IllegalStateException.new(self.class.name)\nend", binding, 'fruit.rb', 1)
  Object.const_get(name).new
end

20.times { |turn| FRUIT[turn / 5 % 2].fall }
