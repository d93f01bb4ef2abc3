"""Python calls Java, which calls Python, which calls Java."""
import Till
from java.lang import IllegalStateException
from java.util.function import Consumer


class Scanner(Consumer):
    def accept(self, item):
        Till.price(item)
        print(item)


def checkout(items, scanner):
    return list(Till.ring(item, scanner) for item in items)


for scanner in [Scanner(), lambda item: Till.price(item)]:
    try:
        checkout(["milk"], scanner)
    except IllegalStateException:
        pass
