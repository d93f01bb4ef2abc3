local function price(item)
  return item.count * item.cost
end

local function checkout(cart)
  table.sort(cart, function(a, b)
    return price(a) < price(b)
  end)
end

checkout({ { count = 1, cost = 2 }, { count = 3 } })
