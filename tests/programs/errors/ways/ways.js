// Runs each of the lines in `ways`, and prints its exception's name and message as the engine gives them.
/* global java, ways */
var out = "";
ways.forEach(function (line) {
    try {
        new Function(line)();
    } catch (error) {
        out += error.name + "\u001f" + error.message + "\u001f\u001e";
    }
});
java.lang.System.out.print(out);
