"""Probes and errors inside libraries that Jython ships."""
import ConfigParser
import StringIO
import copy
import json
import pickle
import pprint

from oracle import attempt, probe


class Order(object):
    def __repr__(self):
        probe("pprint")
        return "Order"

    def __deepcopy__(self, memo):
        probe("copy")

    def __reduce__(self):
        probe("pickle")
        return dict, ()


nested = {"orders": [(1, {"first": Order()})]}
json.dumps(nested, indent=1, default=lambda _: probe("json encoder"))
json.loads('[{"price": [1.5]}]', parse_float=lambda _: probe("json decoder"))
pprint.saferepr(nested)
copy.deepcopy(nested)
pickle.dumps(nested)
attempt("no section", ConfigParser.ConfigParser().readfp, StringIO.StringIO("key = 1"))
