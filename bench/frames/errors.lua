-- Does some work many times, 30 calls deep.

local function repeatedly(work, count)
  for _ = 1, count do
    work()
  end
  return 0
end

-- Each is a function of its own. Adding 0 keeps its call from being a tail call, which would leave no frame.
local first = repeatedly
for _ = 1, 27 do
  first = load("local shop = ... return function(work, count) return 0 + shop.next(work, count) end", "=step")({
    next = first,
  })
end

local works = {
  errors = function() pcall(error, "failed") end,
  tracebacks = function() debug.traceback("failed") end,
}

return function(work, count)
  first(works[work], count)
end
