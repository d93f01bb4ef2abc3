# Changes to detekt's default rules.
config:
  warningsAsErrors: true

complexity:
  TooManyFunctions: # A test program has a function for each construct.
    excludes: &programs ['**/tests/programs/**']

naming:
  FunctionNaming: # Odd names are under test.
    excludes: *programs
  InvalidPackageDeclaration: # A plugin's test programs share one folder.
    excludes: *programs

style:
  FunctionOnlyReturningConstant: # The function is there for its frame.
    excludes: *programs
  MagicNumber: # The values mean nothing.
    excludes: *programs
  UnusedPrivateProperty: # detekt takes a loop's counter for a property.
    excludes: ['**/tests/programs/Repeat.kt']
  WildcardImport: # Usual for coroutines, and keeps line numbers still.
    excludes: *programs
