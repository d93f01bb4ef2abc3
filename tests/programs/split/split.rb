# Spends 60, 30 and 10 percent of its time in three methods.

def step(state)
  (state * 31 + 7) % 1009
end

def spin(units)
  state = 1
  units.times { state = step(state) }
end

def sixty(units)
  spin(6 * units)
end

def thirty(units)
  spin(3 * units)
end

def ten(units)
  spin(units)
end

def rounds(pace)
  while (units = pace.next) > 0
    sixty(units)
    thirty(units)
    ten(units)
  end
end

def steady
  rounds(Java::Pace.steady)
end

def bursts
  rounds(Java::Pace.bursts)
end

steady
bursts
