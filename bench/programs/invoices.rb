# A little of everything that Ruby programs do: objects, blocks, hashes, strings and a few exceptions.

Line = Struct.new(:item, :quantity, :price) do
  def total
    quantity * price
  end
end

def parse(row)
  item, quantity, price = row.split(',')
  Line.new(item, Integer(quantity), Float(price))
rescue ArgumentError
  nil
end

def render(item, lines)
  format('%-8s %10.2f', item.upcase, lines.sum(&:total))
end

# So many of the 4,000 rows are bad.
def work(faults)
  rows = (1..4000).map { |n| "item#{n % 37},#{n <= faults ? 'many' : n % 9},#{n % 100}.5" }
  lines = rows.map { |row| parse(row) }.compact
  lines.group_by(&:item).sort_by { |item, _| item }.map { |item, own| render(item, own) }.join("\n").size
end
