# Each call has a line of its own, so the source says which stacks are possible.

def tour(path, last)
  sum = 0
  while path < last
    sum += step0(path, path)
    path += 1
  end
  sum
end

def step0(path, rest)
  return summit(path) if rest == 1
  return 0 + step1(path, rest >> 1) if rest.odd?

  0 + step3(path, rest >> 1)
end

def step1(path, rest)
  return summit(path) if rest == 1
  return 1 + step2(path, rest >> 1) if rest.odd?

  1 + step4(path, rest >> 1)
end

def step2(path, rest)
  return summit(path) if rest == 1
  return 2 + step3(path, rest >> 1) if rest.odd?

  2 + step0(path, rest >> 1)
end

def step3(path, rest)
  return summit(path) if rest == 1
  return 3 + step4(path, rest >> 1) if rest.odd?

  3 + step1(path, rest >> 1)
end

def step4(path, rest)
  return summit(path) if rest == 1
  return 4 + step0(path, rest >> 1) if rest.odd?

  4 + step2(path, rest >> 1)
end

def summit(path)
  litter = []
  litter << [path] while litter.size < 100
  raise IOError, 'slipped' if (path % 16).zero?

  litter.size
rescue IOError
  -1
end
