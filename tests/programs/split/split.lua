-- Spends 60, 30 and 10 percent of its time in three functions.

local Pace = luajava.bindClass("Pace")

local function step(state)
  return (state * 31 + 7) % 1009
end

local function spin(units)
  local state = 1
  for _ = 1, units do
    state = step(state)
  end
  return state
end

local function sixty(units)
  spin(6 * units)
end

local function thirty(units)
  spin(3 * units)
end

local function ten(units)
  spin(units)
end

local function rounds(pace)
  local units = pace:next()
  while units > 0 do
    sixty(units)
    thirty(units)
    ten(units)
    units = pace:next()
  end
end

local function steady()
  rounds(Pace:steady())
end

local function bursts()
  rounds(Pace:bursts())
end

steady()
bursts()
