# Each call has a line of its own, so the source says which stacks are possible.


def tour(first, end):
    total = 0
    for path in range(first, end):
        total += step0(path, path)
    return total


def step0(path, rest):
    if rest == 1:
        return summit(path)
    if rest & 1:
        return 0 + step1(path, rest >> 1)
    return 0 + step3(path, rest >> 1)


def step1(path, rest):
    if rest == 1:
        return summit(path)
    if rest & 1:
        return 1 + step2(path, rest >> 1)
    return 1 + step4(path, rest >> 1)


def step2(path, rest):
    if rest == 1:
        return summit(path)
    if rest & 1:
        return 2 + step3(path, rest >> 1)
    return 2 + step0(path, rest >> 1)


def step3(path, rest):
    if rest == 1:
        return summit(path)
    if rest & 1:
        return 3 + step4(path, rest >> 1)
    return 3 + step1(path, rest >> 1)


def step4(path, rest):
    if rest == 1:
        return summit(path)
    if rest & 1:
        return 4 + step0(path, rest >> 1)
    return 4 + step2(path, rest >> 1)


def summit(path):
    litter = []
    while len(litter) < 100:
        litter.append([path])
    try:
        if path % 16 == 0:
            raise IOError('slipped')
        return len(litter)
    except IOError:
        return -1
