# Prints the stack in each way that Ruby has.
def inner
  puts caller(0), caller_locations(0), Thread.current.backtrace
  begin
    raise 'here'
  rescue RuntimeError => e
    puts e.backtrace, e.backtrace_locations
  end
end

def outer
  [1].each { inner }
end

outer
