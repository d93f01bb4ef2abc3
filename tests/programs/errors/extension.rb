# OpenSSL's Java code makes its throwables in a way of its own.
require 'openssl'

def refuse(name)
  OpenSSL::Cipher.new(name)
end

def attempt
  yield
rescue OpenSSL::Cipher::CipherError => e
  e
end

begin
  raise KeyError, 'wraps', cause: attempt { refuse('rescued') }
rescue KeyError => e
  e.message
end
attempt { raise(attempt { refuse('again') }) }
attempt { Fiber.new { refuse('fiber') }.resume }.backtrace
attempt { refuse('collected') }.tap { Java::JavaLang::System.gc }.full_message
attempt { raise(attempt { refuse('twice') }.tap(&:backtrace)) }.backtrace
raise(attempt { refuse('fatal') })
