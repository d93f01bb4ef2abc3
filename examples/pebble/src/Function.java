package pebble;

import java.util.List;

/** A Pebble function. The top level of a program is one too. */
record Function(String name, String file, List<String> parameters, Node body) {}
