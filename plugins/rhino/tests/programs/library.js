// Probes from inside Underscore, as it is written and as it is minified.
/* global Host, Probe, _ */
function exercise(build) {
  function probe(name) {
    new Probe(build + " " + name);
    return 1;
  }
  _.each({ a: 1 }, function visit() { probe("each"); });
  _.chain([1]).map(function () { return probe("map"); }).sortBy(function () { return probe("sortBy"); }).value();
  _.groupBy([1], _.memoize(function key() { return probe("memoize"); }));
  _.compose(_.once(_.partial(probe, "compose")), _.identity)();
  _.wrap(probe, function wrapper(wrapped) { wrapped("wrap"); })();
  _.reduceRight([1, 2], _.bind(function fold() { return probe("reduce"); }, {}));
  var deep = {};
  Object.defineProperty(deep, "leaf", { enumerable: true, get: function leaf() { return probe("isEqual"); } });
  _.isEqual({ a: [{ b: deep }] }, { a: [{ b: { leaf: 1 } }] });
  _.template("<% _.times(1, function () { %>\n<%= probe('template') %><% }); %>")({ probe: probe });
}

var global = this;
["underscore-umd.js", "underscore-umd-min.js"].forEach(function (build) {
  Host.run(global, Host.read("META-INF/resources/webjars/underscore/1.13.7/" + build), build);
  exercise(build);
});
