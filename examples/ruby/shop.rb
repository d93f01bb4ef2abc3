# Two errors that this program swallows, and that Stackglot shows all the same.
class Billing
  def charge(order)
    order.each { |item, price| add(item, price) }
  end

  def add(item, price)
    raise ArgumentError, "#{item} has no price" unless price
  end

  def receipt(name)
    File.read("receipts/#{name}.txt")
  end
end

def checkout(order)
  billing = Billing.new
  billing.charge(order)
  billing.receipt("latest")
rescue StandardError
  puts "checkout failed"
end

checkout("tea" => 3, "cake" => nil)
checkout("tea" => 3)
