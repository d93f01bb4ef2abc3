# Keeps JRuby's own methods under other names. It is loaded before stackglot.rb.
require 'jruby'

module Kernel
  alias own_caller caller
  alias own_caller_locations caller_locations
  alias own_warn warn
end
