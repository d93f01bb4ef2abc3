# encoding: utf-8
# Raises exceptions in many ways, inside `attempt`, and reports each one as Ruby sees it.
require 'java'
require_relative 'oracle'

def attempt(label)
  yield
rescue Exception => e
  Oracle.report(label, e)
end

module Shop
  module Retryable; end
  class Error < StandardError; end

  module Stock
    class SoldOut < Error
      include Retryable

      def initialize(item = 'tea')
        super("no #{item} left")
      end
    end
  end

  module Polite
    def to_s
      "Sorry: #{super}"
    end
  end

  class Worded < Error
    def message
      "Sorry: #{super}"
    end
  end

  class Größe < Error; end
end

def pair(_first, _second); end

attempt('text') { raise 'plain' }
attempt('class') { raise Shop::Error }
attempt('class and text') { raise ArgumentError, 'zu groß: 合計' }
attempt('instance') { raise Shop::Stock::SoldOut.new('milk') }
attempt('name') { raise Shop::Größe, 'large' }
attempt('not text') { raise Shop::Error, 42 }
attempt('other encoding') { raise Shop::Error, 'ascii'.encode('ISO-8859-1') }
attempt('errno') { File.read('absent.txt') }
attempt('division') { 1 / 0 }
attempt('fetch') { {}.fetch(:key) }
attempt('conversion') { Integer('x') }
attempt('arity') { pair(1) }
attempt('frozen') { 'a'.freeze << 'b' }
attempt('not standard') { raise NotImplementedError, 'later' }
attempt('extended') { raise IOError.new('tagged').extend(Shop::Retryable) }
attempt('anonymous') { raise Class.new(Shop::Error), 'nameless' }
attempt('signal') { raise Interrupt, 'stop' }

attempt('computed by the class') { raise Shop::Worded, 'closed' }
attempt('computed by a module') { raise IOError.new('closed').extend(Shop::Polite) }
attempt('computed in Java') { throw :nowhere }

attempt('nil receiver') { nil.pay }
attempt('class receiver') { Shop::Error.pay }
attempt('module receiver') { Shop.größe }
attempt('main receiver') { payment }
attempt('object receiver') { Shop::Error.new.pay }
attempt('constant') { Absent }
attempt('nested constant') { Shop::Stock::Absent }
attempt('NameError with text') { raise NameError, 'by hand' }

attempt('raised again') do
  begin
    raise Shop::Error, 'again'
  rescue Shop::Error => e
    begin
      raise
    rescue Shop::Error
      raise e
    end
  end
end

tries = 0
begin
  raise Shop::Error, "try #{tries += 1}"
rescue Shop::Error => e
  Oracle.report("try #{tries}", e)
  retry if tries < 3
end

def after_error(label)
  raise IOError, "before #{label}"
rescue IOError => e
  Oracle.report("before #{label}", e)
  attempt(label) { yield }
end

after_error('cause') { after_error('causes') { raise Shop::Error, 'two causes' } }
after_error('no cause') { raise Shop::Error, 'no cause', cause: nil }

begin
  java.lang.Integer.parseInt('x')
rescue java.lang.NumberFormatException
  attempt('Java cause') { raise Shop::Error, 'Java cause' }
end

attempt('through Java') { java.util.Optional.of(1).ifPresent { raise Shop::Error, 'through Java' } }

# None of these is an error.
Shop::Error.new('never raised')
catch(:done) { throw :done }
[1].each { break }
def leave
  [1].each { return }
end
leave
-> { [1].each { return } }.call
