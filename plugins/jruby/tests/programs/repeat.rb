# Fails at one place as often as the argument says, and then once at the next line.
require 'java'

def fail_often(count)
  count.times { java.lang.IllegalStateException.new('often') }
  1.times { java.lang.IllegalStateException.new('once') }
end

fail_often(Integer(ARGV.fetch(0)))
