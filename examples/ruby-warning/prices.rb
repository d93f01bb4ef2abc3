# A deprecated method, which warns once for each line that calls it.
class Prices
  WARNED = {}

  def cost(item)
    line = caller(1, 1).first
    warn 'cost is deprecated; use price', uplevel: 1 unless WARNED[line]
    WARNED[line] = true
    price(item)
  end

  def price(item)
    item.size
  end
end

prices = Prices.new
total = 0
10_000.times { total += prices.cost('tea') }
puts total + prices.cost('cake')
