# frozen_string_literal: true

# One thread is stuck and one runs. It prints the stuck one's backtrace, and ends with its input.

class Till
  def charge
    amount = 1200
    [1].each do
      sleep
    end
    amount
  end
end

def serve
  Till.new.charge
end

def ping(depth)
  pong(depth - 1) if depth.positive?
end

def pong(depth)
  ping(depth - 1) if depth.positive?
end

def spin
  java.lang.Thread.current_thread.name = 'running'
  depth = 0
  ping(depth = (depth + 7) % 40) while depth
end

stuck = Thread.new do
  java.lang.Thread.current_thread.name = 'stuck'
  serve
end
sleep 0.01 until stuck.backtrace_locations&.first&.label&.end_with?('sleep')
own = stuck.backtrace_locations
Thread.new { spin }
# JRuby calls a built-in method a block when a block has called it.
labels = [own.first.label.delete_prefix('block in '), *own.drop(1).map(&:label)]
puts own.zip(labels).map { |place, label| "#{label} #{File.basename(place.path)}:#{place.lineno}" }.join("\t")
$stdout.flush
$stdin.read
