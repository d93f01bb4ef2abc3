# Probes inside libraries that JRuby ships: one in Ruby, and one in both Ruby and Java.
require 'erb'
require 'json'
require_relative 'oracle'

def total(item)
  probe "template for #{item}"
end

template = ERB.new(<<~TEXT)
  <ul>
  <% %w[tea milk].each do |item| %>
    <li><%= total(item) %></li>
  <% end %>
TEXT
template.filename = 'cart.html.erb'
template.result(binding)

class Price
  def to_json(*)
    probe 'to_json'
    '1'
  end
end
JSON.generate('items' => [{ 'price' => Price.new }])

class Tracked < Hash
  def []=(key, value)
    probe "parsed #{key}"
    super
  end
end
JSON.parse('{"outer": {"inner": 1}}', object_class: Tracked)

begin
  JSON.parse('nonsense')
rescue JSON::ParserError => e
  Oracle.report('bad JSON', e)
end
