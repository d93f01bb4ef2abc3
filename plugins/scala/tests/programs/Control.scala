package shop

import scala.util.control.Breaks.{break, breakable}
import scala.util.control.ControlThrowable

class Done extends ControlThrowable

object Control {
  def firstEven(numbers: List[Int]): Int = {
    numbers.foreach(n => if (n % 2 == 0) return n)
    0
  }

  def run(): Unit = {
    firstEven(List(1, 2))
    breakable(List(1).foreach(_ => break()))
    try throw new Done
    catch { case _: Done => }
    try { (3: Any) match { case "three" => } }
    catch { case _: MatchError => }
  }
}
