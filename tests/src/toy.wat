;; The skeleton of a test plugin. `toy.rs` fills in the words in capitals. It has no type section, so
;; it is also what a plugin written without a bindings generator looks like.
(module
  (import "stackglot:plugin/host@1.0.0" "log" (func $log (param i32 i32)))
  (import "stackglot:plugin/symbols@1.0.0" "describe" (func $describe (param i32 i32)))
  (import "stackglot:plugin/symbols@1.0.0" "owns" (func $owns (param i32) (result i32)))
  (import "stackglot:plugin/symbols@1.0.0" "class-file" (func $class_file (param i32 i32)))
  (import "stackglot:plugin/symbols@1.0.0" "intern"
    (func $intern (param i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32)))
  (import "stackglot:plugin/events@1.0.0" "class" (func $class (param i32)))
  (import "stackglot:plugin/events@1.0.0" "message" (func $message (param i32)))
  (import "stackglot:plugin/events@1.0.0" "thread-name" (func $thread_name (param i32)))
  (import "stackglot:plugin/events@1.0.0" "frames" (func $frames (param i32)))
  (import "stackglot:plugin/events@1.0.0" "add" (func $add (param i64 i64) (result i64)))
  (import "stackglot:plugin/events@1.0.0" "swap" (func $swap (param i64 i64) (result i64)))
  ITEMS

  ;; 0: the result. 64: what imports return. 1024: the text. 4096: triples. 65536: the heap.
  (memory (export "memory") 32)
  (table 1 funcref)
  (data (i32.const 1024) "TEXT")
  (global $text_length i32 (i32.const LENGTH))
  (global $heap (mut i32) (i32.const 65536))
  (global $count (mut i32) (i32.const 0))

  ;; A ring: nothing lives for long.
  (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
    REALLOC
    (if (i32.gt_u (global.get $heap) (i32.const 0x100000)) (then (global.set $heap (i32.const 65536))))
    (global.get $heap)
    (global.set $heap
      (i32.and (i32.add (i32.add (global.get $heap) (local.get $size)) (i32.const 7)) (i32.const -8))))

  (func $recurse (call $recurse) (call $recurse))

  (func $spin (param $turns i32)
    (loop $again (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))))

  (func $say (call $log (i32.const 1024) (global.get $text_length)))

  (func $say_string_at (param $at i32)
    (call $log (i32.load (local.get $at)) (i32.load offset=4 (local.get $at))))

  (func $function (param $at i32) (param $length i32) (result i32)
    (call $intern (local.get $at) (local.get $length) (i32.const 0) (i32.const 0) (i32.const 0)
      (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))

  (func $text (result i32) (call $function (i32.const 1024) (global.get $text_length)))

  (func $rename (param $function i32)
    (i32.store (i32.const 0) (i32.const 2))
    (i32.store (i32.const 4) (local.get $function)))

  (func $triple (param $index i32) (param $function i32) (local $end i32)
    (local.set $end (i32.shl (i32.load (i32.const 4)) (i32.const 2)))
    (i32.store offset=4096 (local.get $end) (local.get $index))
    (i32.store offset=4100 (local.get $end) (local.get $function))
    (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 3))))

  (func $replace_owned (param $stack i32) (param $depth i32) (param $function i32) (local $index i32)
    (loop $next
      (if (call $owns (i32.load (i32.add (local.get $stack) (i32.shl (local.get $index) (i32.const 3)))))
        (then (call $triple (local.get $index) (local.get $function))))
      (br_if $next
        (i32.lt_u (local.tee $index (i32.add (local.get $index) (i32.const 1))) (local.get $depth)))))

  (func $reset (param $first i32) (memory.fill (i32.const 0) (i32.const 0) (i32.const 64))
    (i32.store (i32.const 0) (local.get $first)))

  (func (export "stackglot:plugin/lifecycle@1.0.0#configure")
    (param $json i32) (param $length i32) (result i32)
    (call $reset (i32.const 0)) ;; ok
    CONFIGURE
    (i32.const 0))

  (func (export "stackglot:plugin/language@1.0.0#classify") (param $method i32) (result i32)
    (call $reset (i32.const 3)) ;; needs-more
    CLASSIFY
    (i32.const 0))

  (func (export "stackglot:plugin/language@1.0.0#transform")
    (param $stack i32) (param $depth i32) (param $state i32) (param $size i32) (result i32)
    (call $reset (i32.const 4096)) ;; no triples
    TRANSFORM
    (i32.const 0))

  (func (export "stackglot:plugin/decider@1.0.0#decide")
    (param $trigger i32) (param $site i64) (param $time i64) (param $size i64) (param $leased i64)
    (param $peeked i32) (result i32)
    (call $reset (i32.const 1)) ;; capture
    DECIDE
    (i32.const 0))
)
