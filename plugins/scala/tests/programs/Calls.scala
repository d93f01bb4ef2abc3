package shop

import oracle.Oracle._
import scala.concurrent.{Await, ExecutionContext, Future}
import scala.concurrent.duration.Duration

object Calls {
  private val is2_11 = scalaVersion == "2.11"

  def nested(): Int = {
    def outer(): Int = {
      def ++(): Int = { in("Calls.nested.++"); sibling() }
      in("Calls.nested.outer"); ++()
    }
    def sibling(): Int = { in("Calls.nested.sibling"); probe("nested functions") }
    in("Calls.nested"); outer()
  }

  def lambdas(): Unit = {
    in("Calls.lambdas"); List(1).foreach { n =>
      in("Calls.lambdas.<lambda>"); (1 to 1).foreach { m =>
        in("Calls.lambdas.<lambda>"); Map(n -> m).map { case (key, _) =>
          in("Calls.lambdas.<lambda>"); None.getOrElse { in("Calls.lambdas.<lambda>"); probe("lambdas") + key }
        }
      }
    }
  }

  // Scala 2.11 names a lambda's class after the local function or value, and not the method.
  def lambdaInFunction(): Int = {
    def helper(): Int = { in("Calls.lambdaInFunction.helper"); Option(1).map { n =>
      def deep(): Int = { in(if (is2_11) "Calls.helper.deep" else "Calls.lambdaInFunction.deep"); probe("helper") }
      in(if (is2_11) "Calls.helper.<lambda>" else "Calls.lambdaInFunction.<lambda>"); deep() + n
    }.get }
    in("Calls.lambdaInFunction"); helper()
  }

  def lambdaInValue(): Double = {
    val half = (n: Double) => { in(if (is2_11) "Calls.<lambda>" else "Calls.lambdaInValue.<lambda>"); probe("value") / n }
    in("Calls.lambdaInValue"); half(2)
  }

  def <*>(): Unit = {
    in("Calls.<*>"); for (word <- Vector("a"); if {
      in("Calls.<*>.<lambda>"); probe("guard") > 0
    }) word.length
  }

  def partial(): Unit = {
    val name = if (scalaVersion == "3") "Calls.<lambda>" else "Calls.partial.<lambda>"
    in("Calls.partial"); List(1).collect { case 1 => in(name); probe("partial") }
  }

  def guarded(): Int = {
    in("Calls.guarded"); math.max(1, try probe("try as an argument") catch { case _: Error => 0 })
  }

  def countdown(n: Int): Int =
    if (n == 0) { in("Calls.countdown"); probe("recursion") }
    else { in("Calls.countdown"); countdown(n - 1) + 1 }

  def classes(): Unit = {
    object Single { def get(): Int = { in("Calls.Single.get"); probe("local classes") } }
    class Local { def get(): Int = { in("Calls.Local.get"); Single.get() } }
    val task = new Runnable { def run(): Unit = { in("Calls.<anonymous>.run"); new Local().get() } }
    in("Calls.classes"); task.run()
  }

  def future(): Int = {
    import ExecutionContext.Implicits.global
    Await.result(Future { in("Calls.future.<lambda>"); probe("future") }, Duration.Inf)
  }

  def main(args: Array[String]): Unit = {
    import Syntax._
    nested()
    lambdas()
    lambdaInFunction()
    lambdaInValue()
    <*>()
    partial()
    guarded()
    countdown(2)
    classes()
    new Wrapper(new Words).next("")
    future()
    new Basket += 1
    new Book().price(1)
    new Atlas().price(1)
    Leaflet.price(1)
    new Shelf
    new Store().total
    (new Money(1): Any).toString
    new Cell(1).fold(2, 1)
    new Cell("a").fold(1, "b")
    List[Cell[_]](new Cell(1.0)).head.asInstanceOf[Cell[Any]].fold(1, 2.0)
    Cell.same(1L)
    List(1).map(new Twice)
    (new Twice: Int => Int)(1)
    val journal = new Journal
    new journal.Page().read()
    Order.place()
    Application.main(args)
    new Invoice()
    new Receipt(1)
    Settings.limit
    5.%%
    util.round()
    Till.run()
    Control.run()
  }
}
