# Prints this JRuby's lines of src/inherited.txt: the built-in methods that are annotated in one
# Java class and implemented in its subclasses.
require 'jruby'

FAMILIES = %w[RubyArray RubyHash RubyInteger AbstractRubyMethod].freeze

bound = JRuby.runtime.bound_methods
FAMILIES.each do |family|
  base = java.lang.Class.for_name("org.jruby.#{family}", false, JRuby.runtime.jruby_class_loader)
  about = base.annotations.find { |note| note.annotation_type.simple_name == 'JRubyClass' }
  names = bound[base.name]
  about.overrides.flat_map { |subclass| subclass.declared_methods.map(&:name) }.uniq.each do |method|
    puts "#{family} #{method} #{names[method]}" if names[method]
  end
end
