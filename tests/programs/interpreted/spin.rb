# Spends two seconds of CPU time in the interpreter.
def count(depth)
  depth.zero? ? 1 : count(depth - 1) + count(depth - 1)
end

clock = Java::JavaLangManagement::ManagementFactory.thread_mx_bean
start = clock.current_thread_cpu_time
count(14) while clock.current_thread_cpu_time - start < 2e9
