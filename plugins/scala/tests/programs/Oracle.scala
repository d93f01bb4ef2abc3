package oracle

/** Scala has no backtrace of its own, so each function states its name, on the line of its call.
  * The names are model-labelled. The files and lines come from Java's own stack trace.
  */
object Oracle {
  private var trail = List.empty[String]

  /** 2.11, 2.12, 2.13 or 3. */
  val scalaVersion: String = System.getProperty("scala.line")

  private def place(frame: StackTraceElement) = frame.getFileName + ":" + frame.getLineNumber

  def in(function: String): Unit =
    trail ::= "shop." + function + " " + place(new Throwable().getStackTrace.apply(1))

  /** Prints the functions that were entered since the last probe, and then Java's frames. */
  def probe(name: String): Int = {
    val frames = new IllegalStateException(name).getStackTrace
    println("STATED\t" + trail.mkString("\t"))
    println("JAVA\t" + frames.map(frame => frame.getClassName + " " + place(frame)).mkString("\t"))
    trail = Nil
    1
  }
}
