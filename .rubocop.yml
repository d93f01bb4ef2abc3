AllCops:
  NewCops: disable
  SuggestExtensions: false

# Test programs do pointless things on purpose, for the stacks that those make.
Lint/BinaryOperatorWithIdenticalOperands:
  Exclude: ['**/tests/programs/**/*']
Lint/RedundantSplatExpansion:
  Exclude: ['**/tests/programs/**/*']
Lint/RescueException:
  Exclude: ['**/tests/programs/**/*']
Lint/UnreachableLoop:
  Exclude: ['**/tests/programs/**/*']
Lint/UnusedMethodArgument:
  Exclude: ['**/tests/programs/**/*']
Lint/UselessMethodDefinition:
  Exclude: ['**/tests/programs/**/*']
Lint/UselessTimes:
  Exclude: ['**/tests/programs/**/*']
Lint/Void:
  Exclude: ['**/tests/programs/**/*']
