package shop

import oracle.Oracle._

class Basket {
  def +=(item: Int): Int = { in("Basket.+="); item :: this }
  def ::(item: Int): Int = { in("Basket.::"); -this }
  def unary_- : Int = { in("Basket.unary_-"); this.size = 2; 1 }
  def size: Int = 0
  def size_=(n: Int): Unit = { in("Basket.size_="); `is it empty?` }
  def `is it empty?`: Int = { in("Basket.is it empty?"); →(1) }
  def →(n: Int): Int = { in("Basket.→"); new <|>().größe2 }
}

class <|> {
  def größe2: Int = { in("<|>.größe2"); probe("operators") }
}

trait Priced {
  def price(n: Int): Int = { in("Priced.price"); secret(n) }
  private def secret(n: Int): Int = { in("Priced.secret"); probe("traits") }
}

trait Taxed extends Priced {
  override def price(n: Int): Int = { in("Taxed.price"); super.price(n) + 1 }
}

class Book extends Priced with Taxed

class Atlas extends Priced with Taxed {
  override def price(n: Int): Int = { in("Atlas.price"); super.price(n) }
}

object Leaflet extends Priced

trait Stocked {
  val stock: Int = { in("Stocked.<init>"); probe("trait body") }
}

class Furniture(done: Unit)

class Shelf extends Furniture(in("Shelf.<init>")) with Stocked

trait Cached {
  lazy val cached: Int = { in("Cached.cached"); Option(1).map { _ =>
    in("Cached.cached.<lambda>"); probe("lazy val of a trait")
  }.get }
}

class Store extends Cached {
  lazy val total: Int = { in("Store.total"); local() }

  def local(): Int = {
    lazy val later = { in("Store.local.later"); cached }
    in("Store.local"); later
  }
}

class Money(val cents: Int) extends AnyVal {
  def +(other: Money): Int = { in("Money.+"); scale(2) }
  def scale(by: Int): Int = { in("Money.scale"); scale(1, by) }
  def scale(times: Int, by: Int): Int = { in("Money.scale"); Option(by).map { _ =>
    in("Money.scale.<lambda>"); probe("value class")
  }.get }
  override def toString: String = { in("Money.toString"); (this + this).toString }
}

class Cell[@specialized(Int, Double) T](val value: T) {
  def fold(depth: Int, zero: T): T =
    if (depth == 0) { in("Cell.fold"); probe("specialised"); zero }
    else { in("Cell.fold"); fold(depth - 1, zero); zero }
}

object Cell {
  def same[@specialized(Long) T](value: T): T = { in("Cell.same"); probe("specialised method"); value }
}

class Twice extends (Int => Int) {
  def apply(n: Int): Int = { in("Twice.apply"); probe("function class") }
}

abstract class Source[T] { def next(seed: T): T }

class Words extends Source[String] {
  def next(seed: String): String = { in("Words.next"); probe("bridge").toString }
}

/** It passes its call on as a forwarder does, but the program wrote it. */
class Wrapper(inner: Words) {
  def next(seed: String): String = { in("Wrapper.next"); (inner: Source[String]).next(seed) }
}

class Journal {
  private def secret(): Int = { in("Journal.secret"); probe("private") }

  class Page {
    def read(): Int = { in("Journal.Page.read"); Index.find() }
  }

  object Index {
    def find(): Int = { in("Journal.Index.find"); secret() }
  }
}

case class Order(id: Int) {
  private def check(): Int = { in("Order.check"); Order.update() }
}

object Order {
  def place(): Int = { in("Order.place"); Order(1).check() }
  private def update(): Int = { in("Order.update"); new Line().total() }

  class Line {
    def total(): Int = { in("Order.Line.total"); Option(1).map { _ =>
      in("Order.Line.total.<lambda>"); probe("companions")
    }.get }
  }
}

class Invoice(id: Int = { in("Invoice.<init>.<default>"); probe("default of a constructor") })

class Receipt(id: Int) {
  in("Receipt.<init>"); List(id).foreach { _ =>
    in("Receipt.<lambda>"); print()
  }

  def print(copies: Int = { in("Receipt.print.<default>"); probe("default") }): Int = copies
}

object Settings {
  val limit: Int = { in("Settings.<init>"); Nested.depth() }

  object Nested {
    def depth(): Int = { in("Settings.Nested.depth"); probe("object body") }
  }
}

object Syntax {
  implicit class Percent(val n: Int) extends AnyVal {
    def %% : Int = { in("Syntax.Percent.%%"); probe("implicit class") }
  }
}

object Application extends App {
  in("Application.<init>"); probe("App")
}

package object util {
  def round(): Int = { in("util.round"); probe("package object") }
}
