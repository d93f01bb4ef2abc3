# Raises errors that are reported and errors that are not.
def refuse(message)
  raise ArgumentError, message
end

def attempt(message)
  refuse(message)
rescue ArgumentError => e
  e
end

attempt('only rescued').message
attempt('logged').backtrace
attempt('printed').full_message
begin
  raise IOError, 'given', ["far.rb:7:in `away'", "far.rb:9:in `near'", 'far.rb:11']
rescue IOError => e
  e.backtrace
end
worker = Thread.new do
  Thread.current.name = 'mailer'
  Thread.current.report_on_exception = false
  refuse('ends a thread')
end
sleep 0.01 while worker.alive?
ARGV.empty? ? refuse('ends the program') : exit(3)
