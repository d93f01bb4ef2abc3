# Runs each line of a file, and prints its exception's class, message and causes as Ruby gives them.
%w[json set date timeout stringio uri].each { |library| require library }

File.readlines(ARGV[0], chomp: true).each do |line|
  instance_eval(line)
rescue StandardError, ScriptError => e
  while e
    print e.class.name, "\x1f", e.message, "\x1f"
    e = e.cause
  end
  print "\x1e"
end
