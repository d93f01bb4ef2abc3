package shop

import java.util.{Arrays, Collections}

trait Weighed extends Comparable[Weighed] {
  def label: String
  lazy val grams: Int = Integer.parseInt(label)
  def compareTo(other: Weighed): Int = grams - other.grams
}

class Item(val label: String) extends Weighed

class Cart {
  def +=(labels: Option[String]): Unit =
    labels.foreach { label =>
      Collections.min(Arrays.asList[Weighed](new Item("1"), new Item(label)))
    }
}

object Till {
  def run(): Unit =
    try new Cart += Some("heavy")
    catch { case _: NumberFormatException => }
}
