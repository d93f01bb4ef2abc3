# Serves `caller`, `caller_locations` and `warn(uplevel:)` from Stackglot's Java API.
#
#   stackglot run -- jruby -r "$(stackglot path jar)" -r ./stackglot.rb program.rb
#
# The results are JRuby's own. A frame is served only once JRuby has been seen to describe it in the
# same way, and a stack with any other frame is left to JRuby. Without the agent or the jar, this
# file changes nothing.
return unless RUBY_ENGINE == 'jruby' && !defined?(Stackglot::Callers)

require 'jruby'

module Stackglot
  # The stack as `Kernel#caller` lists it.
  module Callers
    begin
      STACKS = JavaUtilities.get_proxy_class('stackglot.Stacks')
    rescue NameError
      STACKS = nil
    end

    # A length that takes the whole stack.
    ALL = 1 << 24
    # The value of an argument that was left out.
    ABSENT = Object.new.freeze

    # One entry of a backtrace.
    class Place
      Element = Java::OrgJrubyRuntimeBacktrace::RubyStackTraceElement
      FrameType = Java::OrgJrubyRuntimeBacktrace::FrameType
      Location = Java::OrgJruby::RubyThread::Location

      attr_reader :site, :text

      def initialize(site, name)
        @site = site
        # JRuby keeps a name as one character for each of its bytes.
        id = name.b.force_encoding(Encoding::ISO_8859_1).encode(Encoding::UTF_8)
        type = site.block? ? FrameType::BLOCK : FrameType::METHOD
        @elements = [Element.new('RUBY', id, site.path, site.lineno, false, type)].to_java(Element)
        @text = location.to_s
      end

      def location
        Location.newLocationArray(JRuby.runtime, @elements).first
      end

      def to_s
        @text.dup
      end

      def path
        @site.path
      end

      def lineno
        @site.lineno
      end

      def same_as?(theirs)
        theirs && @text == theirs.to_s && location.base_label == theirs.base_label
      end
    end

    # What is known of one of the API's frames.
    class Site
      BLOCK = 'block in '.freeze
      # JRuby's label for these depends on whether they are compiled, which a frame does not tell.
      UNSTEADY = JRUBY_VERSION.start_with?('9.') ? /\A<(class|module):|singleton class/ : /singleton class/

      attr_reader :kind, :path, :lineno, :name
      # nil until it has been compared with JRuby's own; then whether the two agreed.
      attr_accessor :trusted

      def initialize(frame)
        label = frame.function
        @block = label.start_with?(BLOCK)
        @name = label.delete_prefix(BLOCK)
        @path = frame.file
        @lineno = frame.line
        @kind = kind_of_frame(frame)
        @trusted = frame.isUnresolved || @kind == :ruby && UNSTEADY.match?(label) ? false : nil
        @place = @call = nil
      end

      def block?
        @block
      end

      def place
        @place ||= Place.new(self, @name)
      end

      # A method written in Java is listed at its caller's place, and as a block if that is one.
      def place_of(builtin)
        call = @call
        @call = call = [builtin, Place.new(self, builtin.name)] unless call&.first.equal?(builtin)
        call.last
      end

      private

      def kind_of_frame(frame)
        return :foreign if frame.lang != 'ruby' || frame.isContext || frame.isAsync
        return :own if @path == __FILE__

        frame.isBuiltin ? :builtin : :ruby
      end
    end

    # `Kernel#caller` and `Callers.top`.
    OWN_FRAMES = 2
    # Room for this file's frames in JRuby's own answer, which is asked for from further in.
    SLACK = 6
    # Whole answers are remembered up to this many entries. Longer ones seldom repeat.
    SHORT = 6
    MAX_REMEMBERED = 16_384
    MAX_DEPTH = STACKS && STACKS::MAX_DEPTH
    # Java frames took some of a capture's room, or its last method lacks a caller.
    TOO_FEW = Object.new.freeze

    SITES = Java::JavaUtilConcurrent::ConcurrentHashMap.new
    ANSWERS = Java::JavaUtilConcurrent::ConcurrentHashMap.new
    # Single entries, by the fingerprint of the stack from `caller` down. Each slot has a frozen pair, so that
    # threads need no lock.
    SLOTS = 4093
    SINGLES = Array.new(SLOTS, [].freeze)
    # By the level of a single entry: how many frames that takes.
    DEPTHS = Array.new(SHORT) { |level| [level, level + 2] }.to_h.compare_by_identity.freeze

    # RubyGems replaces `warn` with one that does not count its own files.
    WARN_FILE = Kernel.instance_method(:warn).source_location&.first
    GEMS = WARN_FILE && WARN_FILE[%r{\A.*/rubygems/core_ext/(?=kernel_warn\.rb\z)}]
    UNCOUNTED = ['<internal:', *GEMS].freeze
    WARN_OPTIONS = (RUBY_VERSION < '3' ? [] : [:category]).freeze

    # What JRuby gives for a level below the bottom of the stack: nil or [].
    NO_LINES = caller(ALL, 1).freeze
    NO_LOCATIONS = caller_locations(ALL, 1).freeze

    class << self
      define_method(:jruby_lines, Kernel.instance_method(:caller))
      define_method(:jruby_locations, Kernel.instance_method(:caller_locations))

      # At least the top `count` entries, if the stack has them: `Place`s, or JRuby's locations.
      # The last is remembered under the `fingerprint` of as many frames.
      def top(count, fingerprint = nil)
        depth = count < MAX_DEPTH - OWN_FRAMES ? OWN_FRAMES + count : MAX_DEPTH
        while depth <= MAX_DEPTH
          stack = STACKS.capture(depth)
          known = count <= SHORT && ANSWERS.get(stack)
          places = known && known[count] || resolve(stack, count, known)
          return remember_single(fingerprint, places || jruby_top(count), count) unless TOO_FEW.equal?(places)

          fingerprint = nil
          depth *= 2
        end
        jruby_top(count)
      end

      # The level and the length that any other arguments stand for.
      # JRuby's own method, `judge`, raises the errors for those that it does not take.
      def window(judge, start, length)
        ABSENT.equal?(length) ? send(judge, start) : send(judge, start, length) unless plain?(start, length)
        return [start.to_int, ABSENT.equal?(length) ? ALL : length&.to_int || ALL] unless Range === start

        first = start.begin&.to_int || 0
        return [first, ALL] unless start.end

        [first, [start.end.to_int - first + (start.exclude_end? ? 0 : 1), 0].max]
      end

      # `FILE:LINE: warning: `, or nil if JRuby must count the levels.
      def warning_prefix(places, level)
        place = places[level]
        return unless Place === place && places.first(level + 1).none? { |it| it.path.start_with?(*UNCOUNTED) }

        "#{place.path}:#{place.lineno}: warning: "
      end

      def level?(value)
        Integer === value && value >= 0 && value <= ALL
      end

      private

      def plain?(start, length)
        ABSENT.equal?(length) && (level?(start) || Range === start && level?(start.begin) && level?(start.end || 0))
      end

      # `known` holds this stack's answers by count. Other threads may be reading it.
      def resolve(stack, count, known)
        places, sites = predict(stack, count)
        return unless places

        if places.size < count && stack.truncated
          places = TOO_FEW
        elsif !sites.all?(&:trusted)
          return compare(places, sites, count)
        end
        remember(ANSWERS, stack, (known ? known.dup : []).tap { |all| all[count] = places }) if count <= SHORT
        places
      end

      # The entries that JRuby should list, and the sites that they depend on.
      def predict(stack, count)
        places = []
        sites = []
        builtin = nil
        stack.frames.toArray.each do |frame|
          site = SITES.get(frame) || remember(SITES, frame, Site.new(frame))
          next if site.kind == :own && places.empty?
          return nil if site.trusted == false || site.kind == :own

          sites << site
          # Of several methods written in Java, JRuby lists the outermost.
          builtin = site if site.kind == :builtin
          next unless site.kind == :ruby

          places << site.place_of(builtin) if builtin
          places << site.place
          builtin = nil
          break if places.size >= count
        end
        [places, sites]
      end

      def compare(places, sites, count)
        theirs = jruby_top([count, places.size].max)
        wrong = places.zip(theirs).find { |place, location| !place.same_as?(location) }
        if wrong
          wrong.first.site.trusted = false
        elsif places.size >= count || places.size == theirs.size
          sites.each { |site| site.trusted = true if site.trusted.nil? }
        end
        theirs
      end

      def jruby_top(count, slack = SLACK)
        all = count >= ALL ? jruby_locations(0) : jruby_locations(0, count + slack)
        shown = all.drop_while { |location| location.path == __FILE__ }
        # Our `warn` is not listed, except to the one from RubyGems, which must count it as JRuby does.
        shown.reject! { |location| location.path == __FILE__ } unless GEMS && shown.first&.path == WARN_FILE
        shown.size < count && all.size == count + slack ? jruby_top(count, 2 * slack) : shown
      end

      def remember_single(fingerprint, places, count)
        place = places[count - 1] if fingerprint && fingerprint != 0
        SINGLES[fingerprint % SLOTS] = [fingerprint, place].freeze if Place === place
        places
      end

      def remember(table, key, value)
        table.clear if table.size >= MAX_REMEMBERED
        table.put(key, value)
        value
      end
    end
  end
end

return unless Stackglot::Callers::STACKS&.isAgentLoaded

# Opened from here, so that each constant takes one look-up.
module Stackglot::Callers
  module ::Kernel
    %i[caller caller_locations].each { |name| [self, singleton_class].each { |it| it.send(:remove_method, name) } }

    def caller(start = 1, length = ABSENT)
      if 1.equal?(length) && (depth = DEPTHS[start])
        known = SINGLES[(key = STACKS.fingerprint(depth)) % SLOTS]
        return [known[1].text.dup] if key == known[0]
      end
      callers = Stackglot::Callers
      start, length = callers.window(:jruby_lines, start, length) unless callers.level?(start) && callers.level?(length)
      places = (length == 0 ? [] : callers.top(start + length, key))[start, length]
      places ? places.map!(&:to_s) : NO_LINES.dup
    end

    def caller_locations(start = 1, length = ABSENT)
      if 1.equal?(length) && (depth = DEPTHS[start])
        known = SINGLES[(key = STACKS.fingerprint(depth)) % SLOTS]
        return [known[1].location] if key == known[0]
      end
      callers = Stackglot::Callers
      start, length = callers.window(:jruby_locations, start, length) unless callers.level?(start) && callers.level?(length)
      places = (length == 0 ? [] : callers.top(start + length, key))[start, length]
      places ? places.map! { |it| Place === it ? it.location : it } : NO_LOCATIONS.dup
    end

    module_function :caller, :caller_locations
  end
end

# Someone else's `warn` may count levels in its own way.
return if Stackglot::Callers::WARN_FILE && !Stackglot::Callers::GEMS

module Kernel
  alias warn_without_stackglot warn
  private :warn_without_stackglot
  [self, singleton_class].each { |it| it.send(:remove_method, :warn) }

  def warn(*messages)
    callers = Stackglot::Callers
    level = Hash === messages.last ? messages.last[:uplevel] : nil
    level = level.to_int if level.respond_to?(:to_int)
    return warn_without_stackglot(*messages) if $VERBOSE.nil? || !callers.level?(level)

    options = messages.pop.reject { |key, _| key == :uplevel }
    usual = !messages.empty? && (options.keys - callers::WARN_OPTIONS).empty?
    prefix = usual && callers.warning_prefix(callers.top(level + 1), level)
    return warn_without_stackglot(*messages, uplevel: level + 1, **options) unless prefix

    # JRuby hands the first message to `Warning.warn` by itself.
    warn_without_stackglot("#{prefix}#{messages.shift}", **options)
    warn_without_stackglot(*messages, **options) unless messages.empty?
  end

  ruby2_keywords :warn if respond_to?(:ruby2_keywords, true)
  module_function :warn
end
