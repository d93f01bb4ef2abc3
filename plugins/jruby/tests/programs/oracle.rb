# Prints what Ruby itself says of an exception, for the tests to compare with its record.
module Oracle
  class Probe < StandardError; end

  # One line, with tabs between the fields: a label, the class, the message, then the backtrace.
  def self.report(label, error)
    fields = ['RUBY', label, error.class.name, error.message, *error.backtrace]
    $stdout.write(fields.join("\t") + "\n")
  end
end

def probe(label)
  raise Oracle::Probe, label
rescue Oracle::Probe => e
  Oracle.report(label, e)
end
