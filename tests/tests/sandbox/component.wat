;; A decider that is a component already. It captures two frames, and exports nothing else.
(component
  (@custom "stackglot-interface" "1.0")
  (@custom "stackglot-manifest" "name = 'component'\n[decider]\n")
  (core module $code
    (memory (export "memory") 1)
    (data (i32.const 0) "\01\00\00\00\02\00\00\00")
    (func (export "decide") (param i32 i64 i64 i64 i64 i32) (result i32) (i32.const 0)))
  (core instance $core (instantiate $code))
  (type $trigger (enum "exception" "cpu" "wall" "alloc" "lock" "mark" "jni-error"))
  (type $event (record (field "trigger" $trigger) (field "site" u64) (field "time" u64)
    (field "size" u64) (field "leased" u64) (field "peeked" bool)))
  (type $action (enum "skip" "capture" "peek"))
  (type $verdict (record (field "action" $action) (field "depth" u32) (field "lease-events" u32)
    (field "lease-nanos" u64)))
  (func $decide (param "event" $event) (result $verdict)
    (canon lift (core func $core "decide") (memory (core memory $core "memory"))))
  (instance $decider
    (export "trigger" (type $trigger)) (export "event" (type $event))
    (export "action" (type $action)) (export "verdict" (type $verdict))
    (export "decide" (func $decide)))
  (export "stackglot:plugin/decider@1.0.0" (instance $decider))
)
