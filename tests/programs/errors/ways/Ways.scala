/** Fails in many ways, and prints each exception's class, message and causes as Scala gives them. */
object Ways {
  val ways: List[() => Any] = List(
    () => 1 / "".length,
    () => "1,5".toInt,
    () => "x".toDouble,
    () => "yes".toBoolean,
    () => BigDecimal("x"),
    () => BigInt(1) / 0,
    () => "abc".charAt(7),
    () => Nil.head,
    () => Nil.tail,
    () => List(1)(5),
    () => List.empty[Int].max,
    () => List.empty[Int].reduce(_ + _),
    () => List(1).grouped(0),
    () => List(List(1), List(1, 2)).transpose,
    () => Vector(1)(5),
    () => Vector.empty[Int].last,
    () => Array(1)(5),
    () => Map(1 -> 2)(3),
    () => Set.empty[Int].head,
    () => Iterator.empty.next(),
    () => scala.collection.mutable.Queue.empty[Int].dequeue(),
    () => Option.empty[Int].get,
    () => (Left(1): Either[Int, Int]).toOption.get,
    () => 1 to 5 by 0,
    () => (7: Any) match { case "a" => 1 },
    () => (List(1, 2): Any) match { case "a" => 1 },
    () => (null: Any) match { case "a" => 1 },
    () => ("a": Any).asInstanceOf[Int] + 1,
    () => require("".nonEmpty, "no name"),
    () => assert("".nonEmpty),
    () => ???,
    () => sys.error("broken"),
    () => scala.util.Try(1).filter(_ > 1).get,
    () => scala.concurrent.duration.Duration("soon"),
    () => scala.io.Source.fromFile("no-such.csv")
  )

  def main(arguments: Array[String]): Unit = ways.foreach { way =>
    try way()
    catch {
      case thrown: Throwable =>
        for (it <- Iterator.iterate(thrown)(_.getCause).takeWhile(_ != null))
          print(it.getClass.getName + 31.toChar + Option(it.getMessage).getOrElse("-") + 31.toChar)
        print(30.toChar)
    }
  }
}
