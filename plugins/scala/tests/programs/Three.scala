package shop

import oracle.Oracle.*
import scala.util.boundary

extension (n: Int) def squared: Int = { in("squared"); summon[Show[Int]].show(n) }

trait Show[T]:
  def show(value: T): Int

given Show[Int] with
  def show(value: Int): Int = { in("given_Show_Int.show"); Colour.Red.mix() }

enum Colour:
  case Red, Green
  def mix(): Int = { in("Colour.mix"); Back.open() }

object Back:
  def open(): Int = { in("Back.open"); scoped { in("Back.open.<lambda>"); probe("definitions") } }
  def scoped(body: String ?=> Int): Int = { in("Back.scoped"); body(using "scope") }

object Sizes:
  private def width(): Int = { in("Sizes.width"); probe("lazy pattern") }
  lazy val (w, h) = { in("Sizes.w"); in("Sizes.<anonymous>"); (width(), 2) }

abstract class Handler:
  def handle(n: Int): Int

def handler(): Handler = n => { in("handler.<lambda>"); probe("abstract class") + n }

class Vault:
  private def code(): Int = { in("Vault.code"); probe("inline") }
  inline def peek(): Int = code()

trait Named(name: String):
  val length: Int = { in("Named.<init>"); Option(name).map { _ =>
    in("Named.<lambda>"); probe("trait parameter")
  }.get }

class Person extends Furniture(in("Person.<init>")) with Named("Ada")

@main def three(): Unit =
  3.squared
  Vault().peek()
  Person()
  Sizes.w
  handler().handle(1)
  boundary(List(1).foreach(_ => boundary.break()))
  Calls.main(Array())
