# frozen_string_literal: true

def other
  Java::Meter.count('other')
  Java::Meter.count_below('other', 'both')
end

def wanted
  Java::Meter.count('method')
end

Java::Meter.await_plugin
other
wanted
