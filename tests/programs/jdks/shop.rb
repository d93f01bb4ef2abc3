# frozen_string_literal: true

# Prints Ruby's own backtrace of an exception, of a thread that computes and of one that sleeps.
# It ends with its input.

def tell(label, places)
  own = places.select { |place| place.path.end_with?('shop.rb') }
  $stdout.write("#{[label, *own.map { |place| "#{place.label}:#{place.lineno}" }].join("\t")}\n")
  $stdout.flush
  nil
end

def refuse
  raise ArgumentError, 'no stock'
end

def order
  yield
end

def add_up(sum = 0)
  tell('busy', caller_locations(0)) || (sum = (sum + 1) % 1000 while sum >= 0)
end

def rest
  tell('idle', caller_locations(0)) || java.util.concurrent.Semaphore.new(0).acquire
end

def on_thread(name)
  java.lang.Thread.current_thread.name = name
  order { name == 'busy' ? add_up : rest }
end

begin
  order { refuse }
rescue ArgumentError => e
  tell('exception', e.backtrace_locations)
end
Thread.new { on_thread('busy') }
Thread.new { on_thread('idle') }
$stdin.read
java.lang.System.exit(0)
