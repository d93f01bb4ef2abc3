# In place of ../programs/oracle.rb: each probe sets stackglot.rb's answers beside JRuby's own.
module Oracle
  class Probe < StandardError; end

  WINDOWS = [[1, 1], [0, 1], [2, 1], [2, 2], [1, 5], [3, 20], [], [0], [2], [1..2], [500]].freeze
  RUNTIME = JRuby.runtime

  @compared = 0
  @served = 0

  class << self
    def same(label, ours, theirs)
      @compared += 1
      puts "DIFFERENT #{label}\n  ours   #{ours.inspect}\n  theirs #{theirs.inspect}" unless ours == theirs
    end

    # JRuby counts its own walks.
    def walks
      RUNTIME.caller_count + RUNTIME.warning_count
    end

    def served(walks_before)
      @served += 1 if walks == walks_before
    end

    def details(locations)
      locations&.map { |at| [at.class, at.to_s, at.label, at.base_label, at.path, at.absolute_path, at.lineno] }
    end

    def warnings
      taken = Thread.current[:warnings]
      Thread.current[:warnings] = nil
      taken
    end

    def summary
      puts "compared #{@compared} served #{@served}"
    end
  end
end

def Warning.warn(message, **options)
  (Thread.current[:warnings] ||= []) << [message, options]
end

at_exit { Oracle.summary }

# Loops and blocks would add frames of their own. Each pair of calls shares a line.
def probe(label)
  turn = 0
  while turn < 2 * Oracle::WINDOWS.size
    window = Oracle::WINDOWS[turn / 2]
    name = "#{label} #{window}"
    walks = Oracle.walks
    ours = caller(*window); Oracle.served(walks); Oracle.same(name, ours, own_caller(*window))
    ours&.first&.clear
    walks = Oracle.walks
    ours = caller_locations(*window); Oracle.served(walks); theirs = own_caller_locations(*window)
    Oracle.same(name, Oracle.details(ours), Oracle.details(theirs))
    level = turn / 4
    Oracle.warnings
    walks = Oracle.walks
    warn(label, uplevel: level); Oracle.served(walks); ours = Oracle.warnings; own_warn(label, uplevel: level)
    Oracle.same("#{label} uplevel #{level}", ours, Oracle.warnings)
    turn += 1
  end
end
