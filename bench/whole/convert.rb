# The standard library's converters try each field as an integer and then as a float, and rescue the failures.
require 'csv'

text = CSV.generate { |csv| 2000.times { |n| csv << [n, "name #{n}", 'a, "quoted" text', n * 0.5, 'x' * (n % 30)] } }
puts(Array.new(20) { CSV.parse(text, converters: :numeric).sum { |row| row[0] + row[3] } }.sum)
