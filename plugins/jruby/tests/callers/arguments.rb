# Every form of call, the wrong ones too. The output must be the same with and without stackglot.rb.
def show(label)
  puts "#{label}: #{yield.inspect}"
rescue StandardError => e
  # On 9.x, only a method written in Java names itself when it gets too many arguments.
  puts "#{label}: #{e.class} #{e.message.sub(/ calling `\w+`|`\w+': /, '')}"
end

class Two
  def to_int
    2
  end

  def inspect
    'two'
  end
end

def Warning.warn(message, **options)
  puts "warning #{message.inspect} #{options.to_a} #{caller(1).grep(/stackglot\.rb/)}"
end

def windows
  depth = caller(0).size + 4
  [
    [0, 0], [1, 0], [0..0], [1...3], [3..1], [1..-1], [Range.new(2, nil)], [1.9], [Two.new, Two.new], [1, nil],
    [nil], [-1], [1, -1], ['1'], [1..2, 1], [1, 2, 3], [2**40], [1, 2**20],
    *(depth - 3..depth + 1).flat_map { |level| [[level], [level, 1]] }
  ]
end

def callers
  windows.each do |window|
    show("caller #{window}") { caller(*window) }
    show("locations #{window}") { Kernel.caller_locations(*window)&.map(&:to_s) }
  end
  show('by send') { send(:caller, 0, 2) }
  show('by method') { method(:caller).call(0, 3) }
  show('private') { Object.new.respond_to?(:caller) || Object.new.respond_to?(:warn) }
  show('unfrozen') { [caller(0, 1), caller(0, 1).first, caller(900) || []].map(&:frozen?) }
end

def warnings
  show('plain') { warn('one', ['two', ['three']]) }
  show('none') { warn(uplevel: 0) }
  show('several') { warn('one', 'two', "three\n", uplevel: 1) }
  show('array') { warn(%w[one two], uplevel: 0) }
  show('object') { Kernel.warn(:é, uplevel: Two.new) }
  show('too far') { warn('one', uplevel: 500) }
  show('negative') { warn('one', uplevel: -1) }
  show('nil') { warn('one', uplevel: nil) }
  show('category') { warn('one', 'two', uplevel: 0, category: :experimental) }
  $VERBOSE = nil
  show('silenced') { warn('one', uplevel: 0) }
  $VERBOSE = false
end

2.times do
  callers
  warnings
end
