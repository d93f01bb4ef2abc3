# Prints an error as Ruby does, as many times as its argument says, and then waits for its input to end.
class Declined < StandardError; end

class Till
  def charge(amount, password)
    raise ArgumentError, "cannot read #{amount} euros"
  rescue ArgumentError
    raise Declined, "no funds for #{amount} and #{password.size}"
  end

  def checkout(amount)
    charge(amount, 'hunter2')
  end
end

Integer(ARGV.fetch(0, 1)).times do |order|
  Till.new.checkout(order)
rescue Declined => e
  puts(e.full_message(highlight: false).lines.take_while { |line| !line.include?('ArgumentError') })
end
puts 'done'
$stdout.flush
$stdin.read
