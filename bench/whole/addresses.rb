# Sorts the peers in a log, from 20 calls deep. `ipaddr` raises for each one that is a name, which is then tried as a URI.
require 'ipaddr'
require 'uri'

def kind(peer)
  IPAddr.new(peer).private? ? :private : :public
rescue IPAddr::InvalidAddressError
  URI("//#{peer}").host.end_with?('.test') ? :test : :named
end

def within(depth, &work)
  depth.zero? ? yield : within(depth - 1, &work)
end

peers = Array.new(400_000) { |n| n.even? ? "10.0.#{n % 250}.7" : "shop#{n % 99}.test" }
p(within(20) { peers.map { |peer| kind(peer) }.tally })
